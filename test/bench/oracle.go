package main

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/towline-db/towline/internal/db/oracle"
	"github.com/towline-db/towline/internal/db/oracle/logminer"
	"github.com/towline-db/towline/internal/model"
	"github.com/towline-db/towline/test/bench/vendors"
	"github.com/towline-db/towline/test/oracle/sim"
)

// followOracle reads one large transaction from the simulator, as rows and as redo, and has towline sync apply it.
func followOracle(ctx context.Context, r *rig) ([]figure, error) {
	from, err := r.oracle(ctx)
	if err != nil {
		return nil, err
	}
	applied, err := r.follower(ctx, &from, postgres, direct, r.rows)
	if err != nil {
		return nil, err
	}
	source, err := oracle.OpenSource(ctx, from.url, oracle.Options{Filter: func(_, name string) bool { return name == from.table }, OwnSchema: true, Capture: logminer.Capture{}})
	if err != nil {
		return nil, err
	}
	r.passing.add(source.Close)
	from.rows = r.rows
	reads := oracleReads{db: from.sql, source: source, rows: from.rows}
	if err := reads.begin(ctx); err != nil {
		return nil, err
	}
	const insert = `INSERT INTO "readings" SELECT n, 'sensor ' || MOD(n, 977), n / 100, DATE '2024-01-01' + MOD(n, 366) FROM (SELECT LEVEL n FROM DUAL CONNECT BY LEVEL <= :1)`
	if _, err := from.sql.ExecContext(ctx, insert, from.rows); err != nil {
		return nil, err
	}
	load, bareLoad := r.reader("the load", from.rows, reads.load), r.reader("a bare driver loop", from.rows, reads.bareLoad)
	stream, bareStream := r.reader("the stream", from.rows, reads.stream), r.reader("a bare driver loop", from.rows, reads.bareStream)
	parsing := &side{name: "parsing", once: func(ctx context.Context, last bool) (run, error) {
		measured, err := stream.once(ctx, last)
		measured.elapsed = reads.parsing
		return measured, err
	}}
	err = r.alternate(ctx, nil, load, bareLoad, parsing, bareStream)
	if err == nil {
		err = applied.take(ctx, true)
	}
	return []figure{
		{"Oracle simulator: the load of one range", speed, load, bareLoad, atLeast(0.7)},
		{"Oracle simulator: parsing redo", speed, parsing, bareStream, atLeast(1)},
		{work: "Oracle simulator: one transaction of all the rows", measure: duration, towline: applied},
	}, err
}

// oracle starts the simulator with an empty table.
func (r *rig) oracle(ctx context.Context) (source, error) {
	server, err := sim.Start(sim.Options{})
	if err != nil {
		return source{}, err
	}
	r.passing.add(func() error {
		server.Close()
		return nil
	})
	db, err := sql.Open("oracle", server.AdminURL()+"?PREFETCH_ROWS=10000")
	if err != nil {
		return source{}, err
	}
	r.passing.add(db.Close)
	db.SetMaxOpenConns(1) // LogMiner belongs to a session
	return source{database: &database{url: server.AdminURL(), sql: db}, table: "readings"}, execAll(ctx, db,
		`CREATE TABLE "readings" (id NUMBER(18) PRIMARY KEY, sensor VARCHAR2(20), reading NUMBER(12,2), day DATE)`,
		`ALTER TABLE "readings" ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS`)
}

// oracleReads are the ways to read the table's rows. Each returns their number.
type oracleReads struct {
	db     *sql.DB
	source model.Source
	rows   int
	since  model.Subscription
	// parsing is the time from the first events to the last. Redo waits as text until its commit.
	parsing time.Duration
}

func (o *oracleReads) begin(ctx context.Context) error {
	catalog, err := o.source.Catalog(ctx)
	if err != nil {
		return err
	}
	o.since.Tables = catalog.Tables
	stream, err := o.source.Stream(ctx, o.since)
	if err != nil {
		return err
	}
	batch, err := stream.Next(ctx)
	o.since.From = batch.End
	return errors.Join(err, stream.Close())
}

func (o *oracleReads) load(ctx context.Context) (int, error) {
	return vendors.CountScanned(ctx, o.source, o.since.Tables[0])
}

func (o *oracleReads) stream(ctx context.Context) (n int, err error) {
	stream, err := o.source.Stream(ctx, o.since)
	if err != nil {
		return 0, err
	}
	var first time.Time
	for err == nil && n < o.rows {
		var batch model.Batch
		if batch, err = stream.Next(ctx); n == 0 {
			first = time.Now()
		}
		n += len(batch.Events)
	}
	o.parsing = time.Since(first)
	return n, errors.Join(err, stream.Close())
}

func (o *oracleReads) bareLoad(ctx context.Context) (int, error) {
	return vendors.CountRows(ctx, o.db, `SELECT * FROM "readings"`)
}

func (o *oracleReads) bareStream(ctx context.Context) (int, error) {
	const start = `BEGIN
  FOR f IN (SELECT NAME FROM V$ARCHIVED_LOG UNION ALL SELECT MIN(MEMBER) FROM V$LOGFILE WHERE GROUP# IN (SELECT GROUP# FROM V$LOG WHERE STATUS = 'CURRENT')) LOOP
    DBMS_LOGMNR.ADD_LOGFILE(f.NAME);
  END LOOP;
  DBMS_LOGMNR.START_LOGMNR(OPTIONS => DBMS_LOGMNR.DICT_FROM_ONLINE_CATALOG + DBMS_LOGMNR.NO_ROWID_IN_STMT);
END;`
	if _, err := o.db.ExecContext(ctx, start); err != nil {
		return 0, err
	}
	n, err := vendors.CountRows(ctx, o.db, `SELECT SCN, THREAD#, XID, OPERATION_CODE, SEG_OWNER, TABLE_NAME, ROW_ID, "ROLLBACK", STATUS, CSF, SQL_REDO
FROM V$LOGMNR_CONTENTS WHERE OPERATION_CODE = 1 AND TABLE_NAME = 'readings'`)
	return n, errors.Join(err, execAll(ctx, o.db, "BEGIN DBMS_LOGMNR.END_LOGMNR; END;"))
}
