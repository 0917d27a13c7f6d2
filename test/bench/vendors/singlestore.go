package vendors

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/towline-db/towline/internal/db/mysql"
	"github.com/towline-db/towline/test/testdb/local"
)

func singleStoreTarget(storage *local.Server) target {
	return target{vendor: singleStoreVendor, open: mysql.OpenSink, bare: bareSingleStore, count: countOrders,
		start: func(ctx context.Context) (*standIn, error) {
			name := "bench_" + strings.ToLower(rand.Text())
			if err := withSQL(ctx, storage.URL(""), func(conn *sql.Conn) error { return execAll(ctx, conn, "CREATE DATABASE "+name) }); err != nil {
				return nil, err
			}
			return startStandIn(ctx, singleStoreVendor, storageVariable+"="+storage.URL(name))
		}}
}

// bareSingleStore loads each page by LOAD DATA, and sends changes as one INSERT of many rows.
func bareSingleStore(ctx context.Context, r *run) (Cost, error) {
	const reader = "orders"
	var file []byte
	driver.RegisterReaderHandler(reader, func() io.Reader { return bytes.NewReader(file) })
	defer driver.DeregisterReaderHandler(reader)
	columns := " (" + strings.Join(orderColumns, ", ") + ")"
	var sets []string
	for _, name := range orderColumns[1:] {
		sets = append(sets, name+" = VALUES("+name+")")
	}
	tuple := ",(?" + strings.Repeat(",?", len(orderColumns)-1) + ")"
	return r.bareSQL(ctx, r.url+"?interpolateParams=true", func(conn *sql.Conn, page [][]any) error {
		if r.job == load {
			file = appendLines(file[:0], page)
			return execAll(ctx, conn, "LOAD DATA LOCAL INFILE 'Reader::"+reader+"' INTO TABLE orders"+columns)
		}
		if err := execAll(ctx, conn, "BEGIN"); err != nil {
			return err
		}
		upsert := "INSERT INTO orders" + columns + " VALUES " + strings.Repeat(tuple, len(page))[1:] + " ON DUPLICATE KEY UPDATE " + strings.Join(sets, ", ")
		if _, err := conn.ExecContext(ctx, upsert, slices.Concat(page...)...); err != nil {
			return err
		}
		return execAll(ctx, conn, savePosition, "COMMIT")
	})
}

// appendLines escapes nothing, as no order needs that.
func appendLines(file []byte, page [][]any) []byte {
	for _, row := range page {
		for _, cell := range row {
			switch v := cell.(type) {
			case int64:
				file = strconv.AppendInt(file, v, 10)
			case bool:
				if file = append(file, '0'); v {
					file[len(file)-1] = '1'
				}
			case float64:
				file = strconv.AppendFloat(file, v, 'g', -1, 64)
			case time.Time:
				file = v.AppendFormat(file, time.DateTime)
			case string:
				file = append(file, v...)
			}
			file = append(file, '\t')
		}
		file[len(file)-1] = '\n'
	}
	return file
}
