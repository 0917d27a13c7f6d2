package vendors

import (
	"context"
	"database/sql"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/towline-db/towline/internal/db/sqlserver"
)

func sqlServerTarget() target {
	return target{vendor: sqlServerVendor, open: sqlserver.OpenSink, bare: bareSQLServer, count: countOrders,
		start: func(ctx context.Context) (*standIn, error) { return startStandIn(ctx, sqlServerVendor) }}
}

// bareSQLServer sends each page as one bulk copy: a load into the table, and changes into a temporary one.
func bareSQLServer(ctx context.Context, r *run) (Cost, error) {
	const stage = `CREATE TABLE #stage (id bigint, customer int, store int, paid bit, total decimal(12,2), tax decimal(6,2), weight float,
		due date, placed datetime2(6), state nvarchar(24), city nvarchar(80), note nvarchar(128))`
	var sets []string
	for _, name := range orderColumns[1:] {
		sets = append(sets, name+" = s."+name)
	}
	merge := "BEGIN TRANSACTION; UPDATE t SET " + strings.Join(sets, ", ") + " FROM #stage AS s INNER LOOP JOIN orders AS t ON t.id = s.id; " +
		"INSERT INTO orders (" + strings.Join(orderColumns, ", ") + ") SELECT s." + strings.Join(orderColumns, ", s.") +
		" FROM #stage AS s WHERE NOT EXISTS (SELECT 1 FROM orders AS t WHERE t.id = s.id); " + savePosition + "; COMMIT TRANSACTION; DROP TABLE #stage"
	return r.bareSQL(ctx, r.url, func(conn *sql.Conn, page [][]any) error {
		if r.job == load {
			return bulkCopy(ctx, conn, orders.Name, page)
		}
		if err := execAll(ctx, conn, stage); err != nil {
			return err
		}
		if err := bulkCopy(ctx, conn, "#stage", page); err != nil {
			return err
		}
		return execAll(ctx, conn, merge)
	})
}

func bulkCopy(ctx context.Context, conn *sql.Conn, table string, page [][]any) error {
	return conn.Raw(func(driver any) error {
		bulk := driver.(*mssql.Conn).CreateBulkContext(ctx, table, orderColumns)
		for _, row := range page {
			if err := bulk.AddRow(row); err != nil {
				return err
			}
		}
		_, err := bulk.Done()
		return err
	})
}
