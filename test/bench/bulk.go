package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/towline-db/towline/test/testdb/local"
)

// A bulkLoader is a target's own way to load a file.
type bulkLoader struct {
	kind
	tool string
	// save writes a table into a file, in key order.
	save func(ctx context.Context, d *database, table string) (readyFile, error)
}

type readyFile struct {
	path string
	// empty readies the table for load.
	empty, load func() error
}

var (
	postgresLoader = bulkLoader{postgres, "COPY", saveForPostgres}
	mysqlLoader    = bulkLoader{mySQL, "LOAD DATA", saveForMySQL}
	sqliteLoader   = bulkLoader{sqlite, ".import", saveForSQLite}
)

// bulkLoad sets towline copy against the target's own load of a ready file, into a table that Towline made.
func bulkLoad(own bulkLoader) func(context.Context, *rig, workload) ([]figure, error) {
	return func(ctx context.Context, r *rig, w workload) ([]figure, error) {
		from, err := r.source(ctx, w)
		if err != nil {
			return nil, err
		}
		to, err := r.target(ctx, own.kind)
		if err != nil {
			return nil, err
		}
		if _, err := r.call(ctx, "copy", from.url, to.url); err != nil {
			return nil, err
		}
		file, err := own.save(ctx, to, from.table)
		if err != nil {
			return nil, err
		}
		r.passing.add(func() error { return os.Remove(file.path) })
		ours, theirs := r.loader(from, own.kind, direct), &side{name: own.tool, once: func(ctx context.Context, _ bool) (run, error) {
			measured, err := r.timed(ctx, from.rows, file.load)
			return measured, errors.Join(err, to.expect(ctx, from.table, from.rows), file.empty())
		}}
		if err := file.empty(); err != nil {
			return nil, err
		}
		return []figure{{fmt.Sprintf("Load into %s, %s", own.name, w.label), speed, ours, theirs, atLeast(0.9)}}, r.alternate(ctx, nil, ours, theirs)
	}
}

// serverFile is a file that the server writes and reads itself, in the folder that a query gives.
func serverFile(ctx context.Context, d *database, table, folderQuery, save, load string) (readyFile, error) {
	var folder string
	if err := d.sql.QueryRowContext(ctx, folderQuery).Scan(&folder); err != nil {
		return readyFile{}, err
	}
	path := filepath.Join(folder, "ready")
	fill := strings.NewReplacer("$table", table, "$file", "'"+path+"'").Replace
	return readyFile{
		path:  path,
		empty: func() error { return execAll(ctx, d.sql, "TRUNCATE "+table) },
		load:  func() error { return execAll(ctx, d.sql, fill(load)) },
	}, execAll(ctx, d.sql, fill(save))
}

func saveForPostgres(ctx context.Context, d *database, table string) (readyFile, error) {
	return serverFile(ctx, d, table, "SHOW data_directory",
		"COPY (SELECT * FROM $table ORDER BY 1) TO $file (FORMAT binary)", "TRUNCATE $table; COPY $table FROM $file (FORMAT binary, FREEZE)")
}

func saveForMySQL(ctx context.Context, d *database, table string) (readyFile, error) {
	return serverFile(ctx, d, table, "SELECT @@secure_file_priv",
		"SELECT * FROM $table INTO OUTFILE $file CHARACTER SET utf8mb4", "LOAD DATA INFILE $file INTO TABLE $table CHARACTER SET utf8mb4")
}

// saveForSQLite uses SQLite's own shell, at its fastest: no quoting, a large cache, and no write-ahead log.
func saveForSQLite(ctx context.Context, d *database, table string) (readyFile, error) {
	program, err := local.SQLiteShell.Program(ctx, "sqlite3")
	if err != nil {
		return readyFile{}, err
	}
	file := strings.TrimPrefix(d.url, "sqlite:")
	shell := func(commands ...string) error {
		return runAll(exec.CommandContext(ctx, program, append([]string{"-bail", "-ascii", file}, commands...)...))
	}
	path := file + ".ready"
	return readyFile{
		path:  path,
		empty: func() error { return shell("PRAGMA journal_mode = DELETE", "DELETE FROM "+table, "VACUUM") },
		load:  func() error { return shell("PRAGMA cache_size = -1000000", ".import '"+path+"' "+table) },
	}, shell(".once '"+path+"'", "SELECT * FROM "+table+" ORDER BY 1")
}
