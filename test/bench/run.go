package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"syscall"
	"time"

	"github.com/towline-db/towline/test/towline/program"
)

// A run is what one timed piece of work took.
type run struct {
	count           int // of rows or changes
	elapsed         time.Duration
	client, servers time.Duration // of processor time
	peak            int64         // Towline's resident bytes
	p50, p99        time.Duration
	// These are counted only against stand-ins.
	allocations, roundTrips int
}

// A side is one way to do a piece of work.
type side struct {
	name string
	// once does the work and checks its result, most thoroughly the last time.
	once func(ctx context.Context, last bool) (run, error)
	runs []run
}

func (s *side) take(ctx context.Context, last bool) error {
	measured, err := s.once(ctx, last)
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	s.runs = append(s.runs, measured)
	slog.Info(s.name, "seconds", seconds(measured.elapsed), "client", seconds(measured.client), "servers", seconds(measured.servers), "MiB", measured.peak>>20)
	return nil
}

// alternate runs each side once in every round, after prepare if that is not nil.
// The order turns about, so that neither is always first.
func (r *rig) alternate(ctx context.Context, prepare func() error, sides ...*side) error {
	for round := 1; round <= r.runs; round++ {
		if prepare != nil {
			if err := prepare(); err != nil {
				return err
			}
		}
		for _, s := range sides {
			if err := s.take(ctx, round == r.runs); err != nil {
				return err
			}
		}
		slices.Reverse(sides)
	}
	return nil
}

// timed has the servers write out what they hold, so that work does not pay for what came before, and then measures it.
func (r *rig) timed(ctx context.Context, count int, work func() error) (run, error) {
	for name, s := range r.servers {
		if err := s.flush(ctx); err != nil {
			return run{}, fmt.Errorf("flush %s: %w", name, err)
		}
	}
	syscall.Sync()
	client, servers, began := clientCPU(), r.serverCPU(), time.Now()
	err := work()
	return run{count: count, elapsed: time.Since(began), client: clientCPU() - client, servers: r.serverCPU() - servers}, err
}

// clientCPU returns the processor time of this process, and of the programs that it has run to their end.
func clientCPU() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // fails only for another who
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

func (r *rig) serverCPU() (total time.Duration) {
	for _, s := range r.servers {
		total += s.CPU()
	}
	return total
}

// reader is a side that reads rows in this process. read returns their number.
func (r *rig) reader(name string, want int, read func(context.Context) (int, error)) *side {
	return &side{name: name, once: func(ctx context.Context, _ bool) (run, error) {
		return r.timed(ctx, want, func() error {
			n, err := read(ctx)
			if err == nil && n != want {
				return fmt.Errorf("read %d of %d", n, want)
			}
			return err
		})
	}}
}

// call runs towline, which must succeed.
func (r *rig) call(ctx context.Context, args ...string) (program.Result, error) {
	process, err := program.Start(r.towline, args, nil)
	if err != nil {
		return program.Result{}, err
	}
	result, err := process.Wait(ctx)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("towline %s exited with code %d:\n%s%s", args[0], result.Code, result.Stdout, result.Stderr)
	}
	return result, err
}

// timedCall measures a call from the start of the process to its exit.
func (r *rig) timedCall(ctx context.Context, count int, args ...string) (run, error) {
	var result program.Result
	measured, err := r.timed(ctx, count, func() (err error) {
		result, err = r.call(ctx, args...)
		return err
	})
	measured.client, measured.peak = result.CPU, result.PeakRSS
	return measured, err
}

// check counts a target's rows, so as not to rest on towline's word alone. If thorough, towline verify compares them too.
func (r *rig) check(ctx context.Context, from source, to *database, thorough bool, flags ...string) error {
	err := to.expect(ctx, from.table, from.rows)
	if err == nil && thorough {
		_, err = r.call(ctx, slices.Concat([]string{"verify"}, flags, []string{from.url, to.url})...)
	}
	return err
}

// A route gives the address by which Towline is to reach a server.
type route func(url string) (string, error)

func direct(url string) (string, error) { return url, nil }

func (via route) ends(from source, to *database) ([]string, error) {
	first, err1 := via(from.url)
	second, err2 := via(to.url)
	return []string{first, second}, errors.Join(err1, err2)
}

// loader is a side that copies a source into a new target.
func (r *rig) loader(from source, k kind, via route, flags ...string) *side {
	return &side{name: "towline copy", once: func(ctx context.Context, last bool) (run, error) {
		to, err := r.target(ctx, k)
		if err != nil {
			return run{}, err
		}
		ends, err := via.ends(from, to)
		if err != nil {
			return run{}, err
		}
		measured, err := r.timedCall(ctx, from.rows, slices.Concat([]string{"copy"}, flags, ends)...)
		if err == nil {
			err = r.check(ctx, from, to, last, flags...)
		}
		return measured, errors.Join(err, to.drop())
	}}
}

// follower loads a new target, and returns a side that brings it level after so many changes.
func (r *rig) follower(ctx context.Context, from *source, k kind, via route, changes int, flags ...string) (*side, error) {
	to, err := r.target(ctx, k)
	if err != nil {
		return nil, err
	}
	ends, err := via.ends(*from, to)
	if err != nil {
		return nil, err
	}
	sync := slices.Concat([]string{"sync", "--until-caught-up"}, flags, ends)
	_, err = r.call(ctx, sync...)
	return &side{name: "towline sync", once: func(ctx context.Context, last bool) (run, error) {
		measured, err := r.timedCall(ctx, changes, sync...)
		if err != nil {
			return run{}, err
		}
		return measured, r.check(ctx, *from, to, last)
	}}, err
}
