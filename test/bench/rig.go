package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/towline-db/towline/test/testdb/child"
	"github.com/towline-db/towline/test/testdb/local"
)

// A rig holds the servers, which start when a case first needs them. They keep their stock settings, so commits reach the disk.
type rig struct {
	settings
	servers map[string]*server
	sources map[string]source // that no case changes, by workload
	named   int               // databases so far
	// lasting is undone at the end, and passing after each case.
	lasting, passing undoList
}

type undoList []func() error

func (u *undoList) add(undo func() error) { *u = append(*u, undo) }

func (u *undoList) run() error {
	var errs []error
	for _, undo := range slices.Backward(*u) {
		errs = append(errs, undo())
	}
	*u = nil
	return errors.Join(errs...)
}

type server struct {
	*local.Server
	admin *sql.DB // nil for MongoDB
	// flush writes out what the server holds in memory. MySQL only drops its binary logs.
	flush func(context.Context) error
}

func newRig(s settings) *rig {
	return &rig{settings: s, servers: map[string]*server{}, sources: map[string]source{}}
}

func (r *rig) measure(ctx context.Context, c benchCase) ([]figure, error) {
	figures, err := c.measure(ctx, r)
	return figures, errors.Join(err, r.passing.run())
}

func (r *rig) close() error { return r.lasting.run() }

// A role keeps sources and targets on servers of their own.
type role string

const (
	asSource role = "source"
	asTarget role = "target"
)

func (r *rig) mongoServer(ctx context.Context, as role) (*server, error) {
	name := "MongoDB " + string(as)
	if s := r.servers[name]; s != nil {
		return s, nil
	}
	started, err := local.Mongo(ctx, local.MongoOptions{Durable: true})
	if err != nil {
		return nil, err
	}
	r.lasting.add(started.Close)
	admin, err := local.OpenMongo(started.URL("admin"))
	if err != nil {
		return nil, err
	}
	r.lasting.add(func() error { return admin.Client().Disconnect(ctx) })
	var build struct{ Version string }
	err = admin.RunCommand(ctx, bson.M{"buildInfo": 1}).Decode(&build)
	slog.Info("started "+name, "version", build.Version)
	r.servers[name] = &server{Server: started, flush: func(ctx context.Context) error { return admin.RunCommand(ctx, bson.M{"fsync": 1}).Err() }}
	return r.servers[name], err
}

func (r *rig) postgresServer(ctx context.Context, as role) (*server, error) {
	return r.sqlServer(ctx, "PostgreSQL "+string(as), "postgres", "CHECKPOINT", func() (*local.Server, error) {
		return local.Postgres(ctx, local.PostgresOptions{Durable: true})
	})
}

func (r *rig) mysqlServer(ctx context.Context) (*server, error) {
	return r.sqlServer(ctx, "MySQL", "", "RESET BINARY LOGS AND GTIDS", func() (*local.Server, error) {
		return local.MySQL(ctx, local.MySQLOptions{Durable: true, LocalInfile: true})
	})
}

func (r *rig) sqlServer(ctx context.Context, name, database, flush string, start func() (*local.Server, error)) (*server, error) {
	if s := r.servers[name]; s != nil {
		return s, nil
	}
	started, err := start()
	if err != nil {
		return nil, err
	}
	r.lasting.add(started.Close)
	admin, err := local.OpenSQL(started.URL(database))
	if err != nil {
		return nil, err
	}
	r.lasting.add(admin.Close)
	var version string
	err = admin.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	slog.Info("started "+name, "version", version)
	r.servers[name] = &server{Server: started, admin: admin, flush: func(ctx context.Context) error { return execAll(ctx, admin, flush) }}
	return r.servers[name], err
}

func execAll(ctx context.Context, db *sql.DB, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.60s: %w", statement, err)
		}
	}
	return nil
}

// folder returns an empty folder that lasts as long as the case.
func (r *rig) folder() (string, error) {
	folder, err := child.NewFolder()
	if err != nil {
		return "", err
	}
	r.passing.add(folder.Remove)
	return folder.Path, nil
}

// pipelineFile saves text, and returns the flags that name it.
func (r *rig) pipelineFile(text string) ([]string, error) {
	folder, err := r.folder()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(folder, "pipeline.yaml")
	return []string{"-f", file}, os.WriteFile(file, []byte(text), 0o600)
}
