package couchbase

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/couchbase/gocbcore/v9/memd"

	"github.com/towline-db/towline/internal/model"
	"github.com/towline-db/towline/test/conformance"
)

const checkpointKey = "_towline::pipeline::default"

// once gives the first request that matches a fault, and then closes the channel.
func once(server *Server, match func(Request) bool, fault Fault) <-chan struct{} {
	var done atomic.Bool
	met := make(chan struct{})
	server.Intercept(func(r Request) Fault {
		if !match(r) || done.Swap(true) {
			return Fault{}
		}
		close(met)
		return fault
	})
	return met
}

func writeOf(key string) func(Request) bool {
	return func(r Request) bool { return r.IsWrite() && r.Key == key }
}

func TestWritesAreOnDiskBeforeTheCheckpointMoves(t *testing.T) {
	for replicas, want := range map[uint]memd.DurabilityLevel{0: memd.DurabilityLevelMajorityAndPersistOnMaster, 1: 0, 3: 0} {
		server := Mock(t, Options{Replicas: replicas})
		s := target.Own(t, server.URL())
		a := s.Prepared(table("a"))
		must(t, s.Load(a, document("a::old", "{}")))
		expectOnDisk := func() {
			if lost := slices.DeleteFunc(server.Unpersisted(), func(key string) bool { return strings.Contains(key, "::lease::") }); len(lost) > 0 {
				t.Errorf("with %d replicas, a crash would lose %q", replicas, lost)
			}
		}
		server.Intercept(func(r Request) Fault {
			if r.IsWrite() && strings.HasPrefix(r.Key, "a::") && r.Durability != want {
				t.Errorf("with %d replicas: %+v, want the level %d", replicas, r, want)
			}
			if writeOf(checkpointKey)(r) {
				expectOnDisk()
			}
			return Fault{}
		})
		must(t, commit(t, s, 0, "1", model.Writes{Table: a, Deletes: []model.Row{{model.TextValue("a::old")}}, Puts: numbered(20)}))
		expectOnDisk()
		expectPosition(t, server.URL(), "1")
	}
}

func TestRestartBeforeTheDiskKeepsTheCheckpoint(t *testing.T) {
	server := Mock(t, Options{Replicas: 1})
	s := target.Own(t, server.URL())
	a := s.Prepared(table("a"))
	server.ReportRestart()
	if err := commit(t, s, 0, "1", model.Writes{Table: a, Puts: numbered(1)}); !model.IsTransient(err) {
		t.Errorf("got %v, want a transient error", err)
	}
	expectPosition(t, server.URL(), "")
}

func TestOneFailedWriteKeepsTheCheckpoint(t *testing.T) {
	for name, c := range map[string]struct {
		fault              Fault
		key                string
		transient, inDoubt bool
	}{
		"no right":          {Fault{Status: memd.StatusAccessError}, "a::7", false, false},
		"too large":         {Fault{Status: memd.StatusTooBig}, "a::7", false, false},
		"invalid":           {Fault{Status: memd.StatusInvalidArgs}, "a::7", false, false},
		"not found":         {Fault{Status: memd.StatusKeyNotFound}, "a::7", true, false},
		"node lost":         {Fault{Status: memd.StatusDurabilityImpossible}, "a::7", true, false},
		"internal":          {Fault{Status: memd.StatusInternalError}, "a::gone", true, false},
		"ambiguous":         {Fault{Status: memd.StatusSyncWriteAmbiguous}, "a::7", true, true},
		"connection closed": {Fault{Disconnect: true}, "a::7", true, true},
		"checkpoint":        {Fault{Status: memd.StatusInternalError}, checkpointKey, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := Mock(t, Options{})
			s := target.Own(t, server.URL())
			a := s.Prepared(table("a"))
			must(t, commit(t, s, 0, "1"))
			once(server, writeOf(c.key), c.fault)
			err := commit(t, s, 0, "2", model.Writes{Table: a, Deletes: []model.Row{{model.TextValue("a::gone")}}, Puts: numbered(20)})
			if conformance.ExpectLine(t, err, "hr._default._default"); model.IsTransient(err) != c.transient {
				t.Errorf("%v: want transient %t", err, c.transient)
			}
			must(t, s.Close())
			expectPosition(t, server.URL(), "1")
			if _, err := target.Visit(t, server.URL()).Claim(t.Context(), "default", 1); errors.Is(err, model.ErrHeld) != c.inDoubt {
				t.Errorf("the next claim: %v, want the lease kept %t", err, c.inDoubt)
			}
		})
	}
}

func TestLanesNeverReorderOneKey(t *testing.T) {
	server := Mock(t, Options{})
	s := target.Own(t, server.URL())
	a := s.Prepared(table("a"))
	release := make(chan struct{})
	held := once(server, writeOf("a::0"), Fault{Until: release})
	var lanes sync.WaitGroup
	write := func(lane int, rows ...model.Row) {
		lanes.Go(func() {
			if err := commit(t, s, lane, "1", model.Writes{Table: a, Puts: rows}); err != nil {
				t.Error(err)
			}
		})
	}
	write(0, document("a::0", "1"))
	<-held
	// Once the second lane's last write arrives, its first has had every chance to.
	rows := numbered(100)
	passed := once(server, func(r Request) bool { return writeOf("a::98")(r) || writeOf("a::99")(r) }, Fault{})
	write(1, rows...)
	<-passed
	close(release)
	lanes.Wait()
	s.Expect(a, rows...)
}

func TestLateWriteNeverOvertakesTheNextClaim(t *testing.T) {
	t.Parallel()
	server := Mock(t, Options{})
	s := target.Own(t, server.URL()+"?kv_durable_timeout=1500")
	a := s.Prepared(table("a"))
	release := make(chan struct{})
	once(server, writeOf("a::1"), Fault{Until: release})
	for _, body := range []string{`"timed out"`, `"too soon"`} {
		if err := s.Put(a, document("a::1", body)); !model.IsTransient(err) {
			t.Fatalf("writing %s: %v, want a transient error", body, err)
		}
	}
	must(t, s.Close())
	next := target.Visit(t, server.URL())
	_, err := next.Claim(t.Context(), "default", 1)
	if !errors.Is(err, model.ErrHeld) {
		t.Fatalf("a claim while the write is in doubt: %v", err)
	}
	close(release)
	for end := time.Now().Add(2 * leaseTerm); errors.Is(err, model.ErrHeld) && time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		_, err = next.Claim(t.Context(), "default", 1)
	}
	must(t, err)
	next.Expect(a, document("a::1", `"timed out"`))
}

func TestPoolIsBounded(t *testing.T) {
	const pool = 1024
	server := Mock(t, Options{})
	s := target.Own(t, server.URL())
	a, release := s.Prepared(table("a")), make(chan struct{})
	var waiting atomic.Int32
	var opened atomic.Bool
	server.Intercept(func(r Request) Fault {
		if !strings.HasPrefix(r.Key, "a::") || opened.Load() {
			return Fault{}
		}
		switch waiting.Add(1) {
		case pool / 2:
			time.AfterFunc(200*time.Millisecond, func() { opened.Store(true); close(release) })
		case pool + 1:
			t.Error("too many writes are in flight")
		}
		return Fault{Until: release}
	})
	must(t, s.Load(a, numbered(2*pool)...))
}

func TestSwappedCheckpointFencesItsOwner(t *testing.T) {
	url := URL(t)
	s := target.Own(t, url)
	Put(t, url, "_default", checkpointKey, `{"format":1,"owner":"another","epoch":2}`)
	for _, err := range []error{commit(t, s, 0, "1"), s.Put(table("a"), document("a::1", "{}"))} {
		if !errors.Is(err, model.ErrFenced) {
			t.Errorf("got %v, want ErrFenced", err)
		}
	}
	expectPosition(t, url, "")
}

func TestBrokenScanIsAnErrorAndBusyOneIsRetried(t *testing.T) {
	server := Mock(t, Options{})
	s := target.Own(t, server.URL())
	a, rows := s.Prepared(table("a")), numbered(100)
	must(t, s.Load(a, rows...))
	for _, status := range []memd.StatusCode{memd.StatusBusy, memd.StatusTmpFail} {
		once(server, func(r Request) bool { return r.Command == CmdScanCreate }, Fault{Status: status})
		s.Expect(a, rows...)
	}
	for command, status := range map[memd.CmdCode]memd.StatusCode{
		CmdScanCreate: statusOtherHistory, CmdScanContinue: memd.StatusKeyNotFound, memd.CmdStat: memd.StatusInternalError, memd.CmdGet: memd.StatusInternalError,
	} {
		once(server, func(r Request) bool { return r.Command == command }, Fault{Status: status})
		var last error
		for _, err := range s.Scan(t.Context(), a) {
			last = err
		}
		if !model.IsTransient(last) {
			t.Errorf("with command %#x broken, Scan ends with %v", uint8(command), last)
		}
	}
}
