package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/towline-db/towline/internal/db/sqlsink"
	"github.com/towline-db/towline/internal/model"
)

// jsonDepth is well within what the stock max_stack_depth lets the server parse.
const jsonDepth = 1000

// sinkSettings overrides what the server, the user or the URL may have set. It
// passes over the settings that an older server lacks.
//
// With row_security off, a policy is an error rather than rows that a delete misses.
// A table that was just loaded has no statistics, and without enable_seqscan
// off the planner would read all of it for each batch of keys.
const sinkSettings = `
SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
	('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
	('default_transaction_isolation', 'read committed'),
	('statement_timeout', '0'), ('transaction_timeout', '0'),
	('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),
	('row_security', 'off'), ('enable_seqscan', 'off'), ('jit', 'off')
) AS settings (name, wanted) USING (name)`

// OpenSink connects to the database at a postgres:// URL. Its tables are those
// in the first schema of the search path.
func OpenSink(ctx context.Context, url string) (model.Sink, error) {
	config, err := ParseURL(url)
	if err != nil {
		return nil, err
	}
	d := &dialect{config: config}
	c, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	if d.schema, err = c.currentSchema(ctx); err != nil {
		_ = c.Close() // err is the news
		return nil, err
	}
	return sqlsink.New(d, c), nil
}

// dialect is one schema of a database.
type dialect struct {
	config *pgconn.Config
	schema string
}

func (c *sinkConn) currentSchema(ctx context.Context) (string, error) {
	row, err := c.queryRow(ctx, sqlsink.Bind("SELECT current_schema()"), model.TypeText)
	if err != nil {
		return "", Classify(err)
	}
	if row[0].Kind() == model.Null {
		return "", errors.New("PostgreSQL's search_path names no schema that this user may use: " +
			"create the schema and GRANT USAGE, CREATE on it, or add search_path=SCHEMA to the URL")
	}
	return row[0].Data(), nil
}

func (*dialect) ConnectsAlike() {}

func (d *dialect) Connect(ctx context.Context, _ bool) (sqlsink.Conn, error) {
	c, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (d *dialect) connect(ctx context.Context) (*sinkConn, error) {
	pg, err := Connect(ctx, d.config)
	if err != nil {
		return nil, err
	}
	c := &sinkConn{dialect: d, pg: pg}
	if _, err := c.Exec(ctx, sqlsink.Bind(sinkSettings)); err != nil {
		_ = c.Close() // err is the news
		return nil, Classify(fmt.Errorf("set up a PostgreSQL connection: %w", err))
	}
	return c, nil
}

func (*dialect) Traits() model.Traits          { return model.Traits{JSONDepth: jsonDepth} }
func (*dialect) Quote(column string) string    { return sqlsink.QuoteStandard(column) }
func (d *dialect) Qualify(table string) string { return d.Quote(d.schema) + "." + d.Quote(table) }
func (*dialect) Fold(column string) string     { return column }
func (*dialect) Param(n int) string            { return "$" + strconv.Itoa(n) }
func (*dialect) Now() string                   { return "(extract(epoch FROM clock_timestamp()) * 1000)::bigint" }

func (*dialect) Classify(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && isAboutARow(refusal) {
		return model.Rejected(Classify(err))
	}
	return Classify(err)
}

func isAboutARow(refusal *pgconn.PgError) bool {
	switch class := fmt.Sprintf("%.2s", refusal.Code); class {
	case "22", "23", "27", "44", "P0": // a value, a constraint, or a trigger's own error
		return true
	case "54": // a size, but also a server that has run out of transaction numbers
		return !strings.HasPrefix(refusal.Routine, "GetNew")
	case "08", "25", "28", "40", "42", "53", "55", "57", "58":
		return false
	}
	return refusal.Routine == "exec_stmt_raise" // with a code of the trigger's choice
}
