package source

import (
	"math"
	"testing"
	"testing/synctest"
	"time"
)

// Invariant 2.
func TestASnapshotShowsOnlyWhatHadCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := snapshot{Next: 1<<32 + 10, Running: []uint64{1<<32 + 7}, taken: time.Now()}
		for xid, want := range map[uint32]bool{math.MaxUint32: true, 6: true, 7: false, 9: true, 10: false, 11: false} {
			if s.shows([]uint32{6, xid}) != want {
				t.Errorf("transaction %d: want %t", xid, want)
			}
		}
		if time.Sleep(time.Hour); s.shows([]uint32{6}) || new(snapshot).shows([]uint32{math.MaxUint32}) {
			t.Error("an old snapshot is trusted, although the numbers may have wrapped")
		}
	})
}

// trickle gives size bytes at each interval.
type trickle struct {
	size     int
	interval time.Duration
}

func (t trickle) Read([]byte) (int, error) {
	time.Sleep(t.interval)
	return t.size, nil
}

func TestOnlyAFloodOfChangesWaitsToBeRead(t *testing.T) {
	for size, wantPause := range map[int]bool{500: false, 50_000: true} {
		synctest.Test(t, func(t *testing.T) {
			const reads = 1000
			g, began, buffer := gulper{from: trickle{size, time.Millisecond}}, time.Now(), make([]byte, gulpBytes)
			for range reads {
				if n, err := g.Read(buffer); n != size || err != nil {
					t.Fatal(n, err)
				}
			}
			if paused := time.Since(began) > reads*time.Millisecond; paused != wantPause {
				t.Errorf("at %d bytes a millisecond, the reads took %s", size, time.Since(began))
			}
		})
	}
}
