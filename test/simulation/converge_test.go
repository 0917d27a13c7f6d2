package simulation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline-db/towline/internal/config"
	"github.com/towline-db/towline/internal/engine"
	"github.com/towline-db/towline/internal/model"
	"github.com/towline-db/towline/internal/monitor"
)

var seeds = flag.Uint64("seeds", 100, "how many seeds each simulation runs")

func TestMain(m *testing.M) {
	if os.Getenv("TOWLINE_SOAK") != "" {
		*seeds = 10_000
	}
	flag.Parse()
	runtime.GOMAXPROCS(1) // so that goroutines which wake at the same instant run in the same order
	if !testing.Verbose() {
		slog.SetDefault(slog.New(slog.DiscardHandler))
	}
	os.Exit(m.Run())
}

// simulate runs a scenario in a new world for each seed, which names its subtest.
func simulate(t *testing.T, scenario func(*world)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { inWorld(t, seed, scenario) })
	}
}

func inWorld(t *testing.T, seed uint64, scenario func(*world)) {
	synctest.Test(t, func(t *testing.T) { scenario(newWorld(t, seed)) })
}

// pipeline returns a new process for a pipeline file.
func (w *world) pipeline(name, file string) *engine.Pipeline {
	settings, err := config.Parse("pipeline.yaml", []byte(file), os.LookupEnv)
	if err != nil {
		w.t.Fatal(err)
	}
	progress := monitor.New(io.Discard, false)
	progress.Close()
	p := &process{world: w, name: name, spared: name == "verify"}
	w.locked(func() { w.latest[name] = p })
	return &engine.Pipeline{
		Config:  settings,
		Monitor: progress,
		Timing: engine.Timing{Round: 100 * time.Millisecond, Checkpoint: 150 * time.Millisecond, Watch: time.Second, Mail: 200 * time.Millisecond,
			Retry: 50 * time.Millisecond, GiveUp: time.Hour, Grace: time.Second},
		OpenSource: func(ctx context.Context) (model.Source, error) {
			return source{p, settings.Takes}, p.call(ctx, "open source", func() error { return nil })
		},
		OpenSink: func(ctx context.Context) (model.Sink, error) {
			return &sink{process: p}, p.call(ctx, "open sink", func() error { return nil })
		},
	}
}

// supervise restarts a sync until ctx ends, as a service manager would.
func (w *world) supervise(ctx context.Context, name, file string) {
	for ctx.Err() == nil {
		err := w.pipeline(name, file).Sync(ctx)
		var killed bool // and so would have reported nothing
		w.locked(func() { killed = w.latest[name].dead })
		if err != nil && !killed && !errors.Is(err, model.ErrFenced) && !model.IsTransient(err) && !errors.Is(err, engine.ErrSetAside) {
			w.t.Errorf("%s stopped: %v", name, err)
			return
		}
	}
}

// runUnderFaults has an owner and a standby follow a workload, which goes on at least until meanwhile has returned.
func (w *world) runUnderFaults(file string, load *workload, afterCommit, meanwhile func()) {
	w.faults = []float64{0, 0.001, 0.004, 0.015}[load.dice.IntN(4)]
	w.run(file, load, afterCommit, meanwhile)
}

func (w *world) run(file string, load *workload, afterCommit, meanwhile func()) {
	ctx, stop := context.WithCancel(w.t.Context())
	var processes sync.WaitGroup
	w.running = true
	for _, name := range []string{"one", "other"} {
		processes.Go(func() { w.supervise(ctx, name, file) })
	}
	var done atomic.Bool
	processes.Go(func() { defer done.Store(true); meanwhile() })
	for n := 20 + load.dice.IntN(200); n > 0 || !done.Load(); n-- {
		time.Sleep(time.Duration(load.dice.ExpFloat64() * float64(100*time.Millisecond)))
		w.locked(func() { load.commit(); afterCommit() })
	}
	stop()
	processes.Wait()
	w.faults, w.running = 0, false
	time.Sleep(time.Minute) // lets timers end
}

func nothing() {}

func (w *world) mustCatchUp(file string) {
	w.t.Helper()
	w.must(w.pipeline("last", file).CatchUp(w.t.Context()))
	w.mustBeEqual()
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) mustBeEqual() {
	w.t.Helper()
	if want, have := w.source.want(), w.target.have(); want != have {
		w.t.Fatalf("the target has\n%s\n\nand should have\n%s", have, want)
	}
}

func (w *world) workload() *workload {
	load := &workload{database: w.source, dice: w.dice("workload")}
	load.fill()
	return load
}

// anyWorkload is one of documents or of rows, with or without partial updates and drops.
func (w *world) anyWorkload() *workload {
	w.source.relational = w.dice("shape").IntN(3) == 0
	load := w.workload()
	load.partial, load.ddl = load.dice.IntN(4) > 0, load.dice.IntN(2) > 0
	return load
}

// Invariants 1, 3, 4, 5, 6, 11 and 13.
func TestTargetConvergesUnderFaults(t *testing.T) { simulate(t, converge) }

func converge(w *world) {
	load := w.anyWorkload()
	file := fmt.Sprintf("lanes: %d%s", 1+load.dice.IntN(3), load.file())
	w.runUnderFaults(file, load, nothing, nothing)
	w.mustCatchUp(file)
}

func TestASeedRepeatsCallForCall(t *testing.T) {
	for seed := range *seeds / 5 {
		var traces [2][]string
		for i := range traces {
			inWorld(t, seed, func(w *world) { converge(w); traces[i] = append(w.trace, "the end") })
		}
		for at, call := range traces[0] {
			if call != traces[1][at] {
				t.Errorf("seed %d ran differently the second time: after\n%s\ncame %q, and then %q", seed, strings.Join(traces[0][max(0, at-20):at], "\n"), call, traces[1][at])
				break
			}
		}
	}
}

// Invariants 11 and 12: with one lane, a settled target moves forward through the source's own states.
func TestReadersSeeOnlyWholeTransactions(t *testing.T) {
	simulate(t, func(w *world) {
		load := w.workload()
		w.must(w.pipeline("first", mapped).CatchUp(w.t.Context()))
		states := []string{w.source.want()}
		w.target.afterCommit = func() {
			for have := w.target.have(); states[0] != have; states = states[1:] {
				if len(states) == 1 {
					w.t.Errorf("the target is in a state that the source never had, or had earlier:\n%s", have)
					return
				}
			}
		}
		w.runUnderFaults(mapped, load, func() { states = append(states, w.source.want()) }, nothing)
		w.mustCatchUp(mapped)
	})
}

func TestCopyResumesUnderFaults(t *testing.T) {
	simulate(t, func(w *world) {
		w.workload()
		for w.faults = 0.02; ; {
			err := w.pipeline("copy", mapped).Copy(w.t.Context())
			if err == nil {
				break
			}
			if !errors.Is(err, errKilled) && !model.IsTransient(err) {
				w.t.Fatal(err)
			}
		}
		w.mustBeEqual()
	})
}
