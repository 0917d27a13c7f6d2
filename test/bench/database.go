package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/towline-db/towline/test/testdb/child"
	"github.com/towline-db/towline/test/testdb/local"
)

// A database is a source or a target, with the handle that suits its kind.
type database struct {
	url   string
	sql   *sql.DB
	mongo *mongo.Database
	// drop may be called again.
	drop func() error
}

// A kind makes empty targets.
type kind struct {
	name   string
	create func(*rig, context.Context) (*database, error)
}

var (
	postgres = kind{"PostgreSQL", func(r *rig, ctx context.Context) (*database, error) { return r.newPostgres(ctx, asTarget) }}
	mongoDB  = kind{"MongoDB", func(r *rig, ctx context.Context) (*database, error) { return r.newMongo(ctx, asTarget) }}
	mySQL    = kind{"MySQL", (*rig).newMySQL}
	sqlite   = kind{"SQLite", (*rig).newSQLite}
)

// target returns an empty database that lasts at most as long as the case.
func (r *rig) target(ctx context.Context, k kind) (*database, error) {
	d, err := k.create(r, ctx)
	if err == nil {
		r.passing.add(d.drop)
	}
	return d, err
}

func (r *rig) newName() string {
	r.named++
	return fmt.Sprint("bench", r.named)
}

func (r *rig) newMongo(ctx context.Context, as role) (*database, error) {
	s, err := r.mongoServer(ctx, as)
	if err != nil {
		return nil, err
	}
	d := &database{url: s.URL(r.newName())}
	d.drop = sync.OnceValue(func() error { return errors.Join(d.mongo.Drop(ctx), d.mongo.Client().Disconnect(ctx)) })
	d.mongo, err = local.OpenMongo(d.url)
	return d, err
}

func (r *rig) newPostgres(ctx context.Context, as role) (*database, error) {
	s, err := r.postgresServer(ctx, as)
	if err != nil {
		return nil, err
	}
	return s.newDatabase(ctx, r.newName(), " WITH (FORCE)")
}

func (r *rig) newMySQL(ctx context.Context) (*database, error) {
	s, err := r.mysqlServer(ctx)
	if err != nil {
		return nil, err
	}
	return s.newDatabase(ctx, r.newName(), "")
}

func (s *server) newDatabase(ctx context.Context, name, dropOptions string) (d *database, err error) {
	if err := execAll(ctx, s.admin, "CREATE DATABASE "+name); err != nil {
		return nil, err
	}
	d = &database{url: s.URL(name)}
	d.drop = sync.OnceValue(func() error {
		return errors.Join(d.sql.Close(), execAll(ctx, s.admin, "DROP DATABASE "+name+dropOptions))
	})
	d.sql, err = local.OpenSQL(d.url)
	return d, err
}

func (*rig) newSQLite(context.Context) (*database, error) {
	folder, err := child.NewFolder()
	if err != nil {
		return nil, err
	}
	d := &database{url: "sqlite:" + filepath.Join(folder.Path, "bench.db")}
	d.drop = sync.OnceValue(func() error { return errors.Join(d.sql.Close(), folder.Remove()) })
	if d.sql, err = local.OpenSQL(d.url); err == nil {
		d.sql.SetMaxIdleConns(0)
	}
	return d, err
}

// expect fails unless a table has so many rows.
func (d *database) expect(ctx context.Context, table string, want int) (err error) {
	var rows int64
	if d.mongo != nil {
		rows, err = d.mongo.Collection(table).CountDocuments(ctx, bson.D{})
	} else {
		err = d.sql.QueryRowContext(ctx, "SELECT count(*) FROM "+table).Scan(&rows)
	}
	if err == nil && rows != int64(want) {
		return fmt.Errorf("the target has %d rows in %s, not %d", rows, table, want)
	}
	return err
}
