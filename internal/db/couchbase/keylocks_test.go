package couchbase

import (
	"strconv"
	"testing"
	"testing/synctest"
)

func TestAWriteWaitsOnlyForAnotherOfItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks, second := newKeyLocks(), make(chan struct{}, 1)
		for i := range 10 * poolSlots {
			locks.lock(strconv.Itoa(i))
		}
		go func() {
			locks.lock("7")
			second <- struct{}{}
		}()
		locks.unlock("8")
		if synctest.Wait(); len(second) > 0 {
			t.Error("two writes have one key")
		}
		locks.unlock("7")
		<-second
	})
}
