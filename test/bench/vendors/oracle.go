package vendors

import (
	"context"
	"database/sql"
	"errors"

	"github.com/towline-db/towline/internal/db/oracle"
	"github.com/towline-db/towline/internal/db/oracle/logminer"
	"github.com/towline-db/towline/internal/model"
)

const (
	createOrders = `CREATE TABLE orders (id NUMBER(18) PRIMARY KEY, customer NUMBER(9), store NUMBER(9), paid NUMBER(1), total NUMBER(12,2), tax NUMBER(6,2),
		weight BINARY_DOUBLE, due DATE, placed TIMESTAMP, state VARCHAR2(12), city VARCHAR2(40), note VARCHAR2(64))`
	fillOrders = `INSERT INTO orders SELECT n, MOD(n, 9973), MOD(n, 97), MOD(n, 2), n / 100, MOD(n, 500) / 10, n / 3, DATE '2024-01-01' + MOD(n, 366),
		DATE '2024-01-01' + n / 86400, 'shipped', 'port ' || MOD(n, 977), 'a note of about 32 bytes: ' || n FROM (SELECT LEVEL n FROM DUAL CONNECT BY LEVEL <= :1)`
	startMiner = `BEGIN
  FOR f IN (SELECT NAME FROM V$ARCHIVED_LOG UNION ALL SELECT MIN(MEMBER) FROM V$LOGFILE WHERE GROUP# IN (SELECT GROUP# FROM V$LOG WHERE STATUS = 'CURRENT')) LOOP
    DBMS_LOGMNR.ADD_LOGFILE(f.NAME);
  END LOOP;
  DBMS_LOGMNR.START_LOGMNR(OPTIONS => DBMS_LOGMNR.DICT_FROM_ONLINE_CATALOG + DBMS_LOGMNR.NO_ROWID_IN_STMT);
END;`
	selectRedo = `SELECT SCN, THREAD#, XID, OPERATION_CODE, SEG_OWNER, TABLE_NAME, ROW_ID, "ROLLBACK", STATUS, CSF, SQL_REDO
FROM V$LOGMNR_CONTENTS WHERE OPERATION_CODE = 1 AND TABLE_NAME = 'ORDERS'`
)

// oracleSource is a stand-in whose table got its rows in one transaction.
type oracleSource struct {
	*standIn
	rows   int
	db     *sql.DB
	source model.Source
	before model.Subscription
}

func openOracle(ctx context.Context, rows int) (*oracleSource, error) {
	s, err := startStandIn(context.WithoutCancel(ctx), oracleVendor)
	if err != nil {
		return nil, err
	}
	o := &oracleSource{standIn: s, rows: rows}
	if err := o.fill(ctx); err != nil {
		return nil, errors.Join(err, o.close())
	}
	return o, nil
}

func (o *oracleSource) fill(ctx context.Context) (err error) {
	if o.db, err = sql.Open("oracle", o.url+"?PREFETCH_ROWS=10000"); err != nil {
		return err
	}
	o.db.SetMaxOpenConns(1) // LogMiner belongs to a session
	for _, statement := range []string{createOrders, "ALTER TABLE orders ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS"} {
		if _, err := o.db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	options := oracle.Options{Filter: func(_, name string) bool { return name == "ORDERS" }, OwnSchema: true, Capture: logminer.Capture{}}
	if o.source, err = oracle.OpenSource(ctx, o.url, options); err != nil {
		return err
	}
	catalog, err := o.source.Catalog(ctx)
	if err != nil {
		return err
	}
	o.before.Tables = catalog.Tables
	stream, err := o.source.Stream(ctx, o.before)
	if err != nil {
		return err
	}
	batch, err := stream.Next(ctx)
	if err := errors.Join(err, stream.Close()); err != nil {
		return err
	}
	o.before.From = batch.End
	_, err = o.db.ExecContext(ctx, fillOrders, o.rows)
	return err
}

func (o *oracleSource) close() (err error) {
	defer o.standIn.close()
	if o.source != nil {
		err = o.source.Close()
	}
	if o.db != nil {
		err = errors.Join(err, o.db.Close())
	}
	return err
}

func (o *oracleSource) paths() []Path {
	way := func(read func(context.Context) (int, error)) func(context.Context) (Cost, error) {
		return func(ctx context.Context) (Cost, error) {
			var rows int
			cost, err := o.measure(func() (err error) {
				rows, err = read(ctx)
				return err
			})
			if cost.Rows = rows; err != nil {
				return cost, err
			}
			return cost, cost.expect(o.rows)
		}
	}
	return []Path{
		{Name: "Oracle load", Towline: way(o.scan), Bare: way(o.bareScan)},
		{Name: "Oracle redo", Towline: way(o.stream), Bare: way(o.bareStream)},
	}
}

func (o *oracleSource) scan(ctx context.Context) (int, error) {
	return CountScanned(ctx, o.source, o.before.Tables[0])
}

// CountScanned reads a table as one range, and returns the number of its rows.
func CountScanned(ctx context.Context, source model.Source, table *model.Table) (n int, err error) {
	ranges, err := source.Split(ctx, table, 1)
	if err != nil {
		return 0, err
	}
	for page, err := range source.Scan(ctx, table, ranges[0]) {
		if n += len(page.Rows); err != nil {
			return n, err
		}
	}
	return n, nil
}

// stream includes the opening of the stream, which starts to mine at once.
func (o *oracleSource) stream(ctx context.Context) (n int, err error) {
	stream, err := o.source.Stream(ctx, o.before)
	if err != nil {
		return 0, err
	}
	mark, err := stream.Mark(ctx)
	for batch := (model.Batch{}); err == nil && n < o.rows && batch.Mark < mark; n += len(batch.Events) {
		batch, err = stream.Next(ctx)
	}
	return n, errors.Join(err, stream.Close())
}

func (o *oracleSource) bareScan(ctx context.Context) (int, error) {
	return CountRows(ctx, o.db, "SELECT * FROM orders")
}

// bareStream fetches the redo's text and does not parse it.
func (o *oracleSource) bareStream(ctx context.Context) (int, error) {
	if _, err := o.db.ExecContext(ctx, startMiner); err != nil {
		return 0, err
	}
	n, err := CountRows(ctx, o.db, selectRedo)
	if err == nil {
		_, err = o.db.ExecContext(ctx, "BEGIN DBMS_LOGMNR.END_LOGMNR; END;")
	}
	return n, err
}

// CountRows is a bare driver loop.
func CountRows(ctx context.Context, db *sql.DB, query string) (n int, err error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for rows.Next() {
		n++
	}
	return n, rows.Err()
}
