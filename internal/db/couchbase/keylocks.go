package couchbase

import "sync"

// keyLocks has a lock for each key. Two keys never share one, as that would cost the second a round trip.
type keyLocks struct {
	freed *sync.Cond
	held  map[string]bool
}

func newKeyLocks() *keyLocks {
	return &keyLocks{freed: sync.NewCond(new(sync.Mutex)), held: map[string]bool{}}
}

func (k *keyLocks) lock(key string) {
	k.freed.L.Lock()
	defer k.freed.L.Unlock()
	for k.held[key] {
		k.freed.Wait()
	}
	k.held[key] = true
}

func (k *keyLocks) unlock(key string) {
	k.freed.L.Lock()
	defer k.freed.L.Unlock()
	delete(k.held, key)
	k.freed.Broadcast()
}
