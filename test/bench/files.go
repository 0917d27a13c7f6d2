package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/towline-db/towline/test/bench/vendors"
)

// writeFiles sets a source's copy into a trail, and into BCP files, against a bare read of it.
func writeFiles(ctx context.Context, r *rig, w workload) ([]figure, error) {
	from, err := r.source(ctx, w)
	if err != nil {
		return nil, err
	}
	folder, err := r.folder()
	if err != nil {
		return nil, err
	}
	files := filepath.Join(folder, "files")
	bare := r.reader("a bare read", from.rows, from.readBare)
	trail := &side{name: "towline capture", once: func(ctx context.Context, last bool) (run, error) {
		measured, err := r.timedCall(ctx, from.rows, "capture", "--load-only", from.url, files)
		if err == nil && last {
			_, err = r.fill(ctx, from, true, []string{"apply", "--until-caught-up", files})
		}
		return measured, errors.Join(err, os.RemoveAll(files))
	}}
	bcp := &side{name: "towline copy", once: func(ctx context.Context, last bool) (run, error) {
		measured, err := r.timedCall(ctx, from.rows, "copy", from.url, "bcp:"+files)
		if err == nil && last {
			_, err = r.call(ctx, "verify", from.url, "bcp:"+files)
		}
		return measured, errors.Join(err, os.RemoveAll(files))
	}}
	return []figure{
		{"Load into a trail, " + w.label, speed, trail, bare, atLeast(0.7)},
		{"Load into BCP files, " + w.label, speed, bcp, bare, atLeast(0.7)},
	}, r.alternate(ctx, nil, trail, bare, bcp)
}

// readBare reads every row by one cursor, and discards it.
func (s source) readBare(ctx context.Context) (read int, err error) {
	if s.sql != nil {
		return vendors.CountRows(ctx, s.sql, "SELECT * FROM "+s.table)
	}
	cursor, err := s.mongo.Collection(s.table).Find(ctx, bson.D{})
	if err != nil {
		return 0, err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		read++
	}
	return read, cursor.Err()
}

// passTrail sets sync through a trail against sync without, and three appliers against one.
func passTrail(ctx context.Context, r *rig) ([]figure, error) {
	from, err := r.source(ctx, ascending)
	if err != nil {
		return nil, err
	}
	folder, err := r.folder()
	if err != nil {
		return nil, err
	}
	own, shared := filepath.Join(folder, "own"), filepath.Join(folder, "shared")
	if _, err := r.call(ctx, "capture", "--load-only", from.url, shared); err != nil {
		return nil, err
	}
	filler := func(name string, commands ...[]string) *side {
		return &side{name: name, once: func(ctx context.Context, last bool) (run, error) {
			measured, err := r.fill(ctx, from, last, commands...)
			return measured, errors.Join(err, os.RemoveAll(own))
		}}
	}
	applier := func(number, count int) []string { // under a name that is not declared, so nothing is purged
		return []string{"apply", "--until-caught-up", "--name=bench", fmt.Sprintf("--range=%d/%d", number, count), shared}
	}
	through := filler("with a trail", []string{"sync", "--until-caught-up", "--trail", own, from.url})
	without := filler("no trail", []string{"sync", "--until-caught-up", from.url})
	one, three := filler("one applier", applier(1, 1)), filler("three appliers", applier(1, 3), applier(2, 3), applier(3, 3))
	return []figure{
		{"Load through a trail", speed, through, without, atLeast(0.8)},
		{"Three appliers on one machine", speed, three, one, goal{}},
	}, r.alternate(ctx, nil, through, without, three, one)
}

// fill times commands that run at once, with a new PostgreSQL database as their last argument, and checks that.
func (r *rig) fill(ctx context.Context, from source, thorough bool, commands ...[]string) (run, error) {
	to, err := r.target(ctx, postgres)
	if err != nil {
		return run{}, err
	}
	peaks := make([]int64, len(commands))
	measured, err := r.timed(ctx, from.rows, func() error {
		group, running := errgroup.WithContext(ctx)
		for i, command := range commands {
			group.Go(func() error {
				result, err := r.call(running, append(command, to.url)...)
				peaks[i] = result.PeakRSS
				return err
			})
		}
		return group.Wait()
	})
	if measured.peak = slices.Max(peaks); err == nil {
		err = r.check(ctx, from, to, thorough)
	}
	return measured, errors.Join(err, to.drop())
}
