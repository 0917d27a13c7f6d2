package main

import (
	"context"
	"fmt"
	"log/slog"
)

// A workload is what a source holds.
type workload struct {
	name, label string
	key         keyOrder // nil for the table
}

var (
	ascending = workload{"ascending", "ascending keys", ascendingID}
	random    = workload{"random", "random keys", randomID}
	table     = workload{"table", "12 columns", nil}
)

// A source is a database with one table.
type source struct {
	*database
	table string
	rows  int
}

// ordersRow is the table's twelve columns, for the row numbered n.
const ordersRow = `n::bigint id, n % 9973 customer, n % 97 store, n % 7 = 0 paid,
	(n / 100.0)::numeric(12,2) total, (n % 500 / 10.0)::numeric(6,2) tax, n / 3.0::float8 weight, date '2024-01-01' + n % 366 due,
	timestamp '2024-01-01' + n * interval '1 s' placed, 'shipped'::varchar(12) state, ('port ' || n % 977)::varchar(40) city, md5(n::text)::varchar(64) note`

// source returns the workload at the usual size. Cases share it, and so must not change it.
func (r *rig) source(ctx context.Context, w workload) (s source, err error) {
	s, made := r.sources[w.name]
	if !made {
		if s, err = r.newSource(ctx, w, r.rows, &r.lasting); err == nil {
			r.sources[w.name] = s
		}
	}
	return s, err
}

// newSource fills a database that lasts until its drop, which it adds to undo.
func (r *rig) newSource(ctx context.Context, w workload, rows int, undo *undoList) (s source, err error) {
	slog.Info("filling a source", "workload", w.name, "rows", rows)
	if w.key != nil {
		if s.database, err = r.newMongo(ctx, asSource); err != nil {
			return s, err
		}
		undo.add(s.drop)
		s.table, s.rows = "readings", rows
		return s, insertReadings(ctx, s.mongo.Collection(s.table), w.key, rows)
	}
	if s.database, err = r.newPostgresSource(ctx, undo); err != nil {
		return s, err
	}
	s.table, s.rows = "orders", rows
	return s, execAll(ctx, s.sql, fmt.Sprintf("CREATE TABLE orders AS SELECT %s FROM generate_series(0, %d) n", ordersRow, rows-1),
		"ALTER TABLE orders ADD PRIMARY KEY (id)", "VACUUM ANALYZE orders")
}

func (r *rig) newPostgresSource(ctx context.Context, undo *undoList) (*database, error) {
	d, err := r.newPostgres(ctx, asSource)
	if err == nil {
		undo.add(d.drop) // which drops its idle replication slots too
	}
	return d, err
}
