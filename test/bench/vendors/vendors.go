// Package vendors measures Towline's own share of the work for the databases that
// run here only as stand-ins: CPU, allocations and round trips, beside those of a
// bare driver loop. It gives no rate, which would be the stand-in's.
//
// Each stand-in runs in a child process, so this one's counters see only the
// client. Nothing else may run in this process during a measurement.
package vendors

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"github.com/towline-db/towline/test/testdb/local"
)

// Cost is the totals of one run.
type Cost struct {
	CPU                           time.Duration
	Allocations, RoundTrips, Rows int
}

// Path is one job, done in two ways. Each may be called several times, and fails unless all the rows arrived.
type Path struct {
	Name          string
	Towline, Bare func(context.Context) (Cost, error)
}

// Open returns the paths for a table of so many rows. The program must call ServeIfAsked.
func Open(ctx context.Context, rows int) (paths []Path, close func() error, err error) { //nolint:revive,predeclared // it names the result
	source, err := openOracle(ctx, rows)
	if err != nil {
		return nil, nil, fmt.Errorf("fill the Oracle stand-in: %w", err)
	}
	storage, err := local.MariaDB(ctx)
	if err != nil {
		return nil, nil, errors.Join(err, source.close())
	}
	paths = source.paths()
	pages := orderPages(rows)
	for _, t := range []target{sqlServerTarget(), singleStoreTarget(storage), couchbaseTarget()} {
		paths = append(paths, t.path(load, pages), t.path(changes, pages))
	}
	return paths, func() error { return errors.Join(source.close(), storage.Close()) }, nil
}

// measure returns what work costs this process, and the round trips that s sees meanwhile.
func (s *standIn) measure(work func() error) (Cost, error) {
	tripsBefore, err := s.ask(askTrips)
	if err != nil {
		return Cost{}, err
	}
	runtime.GC()
	before, err := spent()
	if err == nil {
		err = work()
	}
	if err != nil {
		return Cost{}, err
	}
	after, err := spent()
	if err != nil {
		return Cost{}, err
	}
	trips, err := s.ask(askTrips)
	return Cost{CPU: after.CPU - before.CPU, Allocations: after.Allocations - before.Allocations, RoundTrips: trips - tripsBefore}, err
}

func spent() (Cost, error) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return Cost{CPU: time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), Allocations: int(memory.Mallocs)}, err
}

func (c Cost) expect(rows int) error {
	if c.Rows != rows {
		return fmt.Errorf("%d of %d rows arrived", c.Rows, rows)
	}
	return nil
}
