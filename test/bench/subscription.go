package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// againstSubscription sets towline sync against PostgreSQL's own logical replication, on a backlog of small transactions.
// Each round has a new source, since a slot may decode again what it has already sent.
func againstSubscription(ctx context.Context, r *rig) ([]figure, error) {
	ours, theirs := &side{name: "towline sync"}, &side{name: "its own subscription"}
	makeBacklog := func() error {
		if err := r.passing.run(); err != nil {
			return err
		}
		from, err := r.newSource(ctx, table, r.rows, &r.passing)
		if err != nil {
			return err
		}
		follower, err1 := r.follower(ctx, &from, postgres, direct, r.changes())
		to, err2 := subscribe(ctx, r, from)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		lastKey, err := newHistory(&from).changeOrders(ctx, r.changes())
		ours.once, theirs.once = follower.once, func(ctx context.Context, last bool) (run, error) {
			measured, err := r.runSubscription(ctx, to, lastKey)
			return measured, errors.Join(err, r.check(ctx, from, to, last))
		}
		return err
	}
	return []figure{{"PostgreSQL backlog into PostgreSQL", speed, ours, theirs, atLeast(1.5)}}, r.alternate(ctx, makeBacklog, ours, theirs)
}

// runSubscription times a subscription from the start of its worker until the target has the last insert.
func (r *rig) runSubscription(ctx context.Context, to *database, lastKey int) (run, error) {
	var waited time.Duration
	measured, err := r.timed(ctx, r.changes(), func() error {
		began := time.Now()
		err := errors.Join(execAll(ctx, to.sql, "ALTER SUBSCRIPTION bench ENABLE"), await(ctx, to.sql, workerRuns))
		waited = time.Since(began)
		return errors.Join(err, await(ctx, to.sql, fmt.Sprintf("EXISTS (SELECT FROM orders WHERE id = %d)", lastKey)))
	})
	measured.elapsed -= waited
	return measured, err
}

const workerRuns = "EXISTS (SELECT FROM pg_stat_subscription WHERE pid IS NOT NULL)"

// subscribe returns a copy of from with a paused subscription to it, which is binary and does not wait for the disk.
func subscribe(ctx context.Context, r *rig, from source) (*database, error) {
	to, err := r.target(ctx, postgres)
	if err != nil {
		return nil, err
	}
	if _, err := r.call(ctx, "copy", from.url, to.url); err != nil {
		return nil, err
	}
	err = errors.Join(execAll(ctx, from.sql, "CREATE PUBLICATION bench FOR TABLE orders"), execAll(ctx, to.sql,
		"ALTER SYSTEM SET wal_retrieve_retry_interval = '10ms'", "SELECT pg_reload_conf()",
		"CREATE SUBSCRIPTION bench CONNECTION '"+from.url+"' PUBLICATION bench WITH (enabled = false, copy_data = false, binary = true, synchronous_commit = off)"))
	r.passing.add(func() error { return execAll(ctx, to.sql, "DROP SUBSCRIPTION IF EXISTS bench") })
	return to, err
}

// await returns once a condition holds.
func await(ctx context.Context, db *sql.DB, condition string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	for holds := false; ; time.Sleep(5 * time.Millisecond) {
		if err := db.QueryRowContext(ctx, "SELECT "+condition).Scan(&holds); err != nil || holds {
			return err
		}
	}
}
