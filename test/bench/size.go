package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// scaleUp sets a load of ten times the rows against the usual one.
func scaleUp(ctx context.Context, r *rig) ([]figure, error) {
	usual, err := r.source(ctx, ascending)
	if err != nil {
		return nil, err
	}
	large, err := r.newSource(ctx, ascending, 10*r.rows, &r.passing)
	if err != nil {
		return nil, err
	}
	long, short := r.loader(large, postgres, direct), r.loader(usual, postgres, direct)
	short.name = "the usual size"
	return []figure{{"Ten times the rows, time", duration, long, short, atMost(11)}}, r.alternate(ctx, nil, long, short)
}

// passLargeDocuments measures the memory of loads of documents of a megabyte.
func passLargeDocuments(ctx context.Context, r *rig) (figures []figure, err error) {
	from, err := r.newSource(ctx, ascending, 0, &r.passing)
	if err != nil {
		return nil, err
	}
	noise, content := rand.NewChaCha8([32]byte{}), make([]byte, 750_000)
	for ; from.rows < max(1, r.rows/1000); from.rows++ {
		_, _ = noise.Read(content) // never fails
		document := bson.M{"_id": ascendingID(from.rows), "scan": base64.StdEncoding.EncodeToString(content)}
		if _, err := from.mongo.Collection(from.table).InsertOne(ctx, document); err != nil {
			return nil, err
		}
	}
	for _, k := range []kind{postgres, mongoDB, sqlite} {
		load := r.loader(from, k, direct)
		figures = append(figures, figure{work: fmt.Sprintf("%d documents of 1 MB into %s", from.rows, k.name), measure: duration, towline: load})
		if err := r.alternate(ctx, nil, load); err != nil {
			return nil, err
		}
	}
	return figures, nil
}

// passTransaction has towline sync apply one transaction that is far larger than its memory.
func passTransaction(ctx context.Context, r *rig) ([]figure, error) {
	const rowBytes = 1000
	db, err := r.newPostgresSource(ctx, &r.passing)
	if err != nil {
		return nil, err
	}
	if err := execAll(ctx, db.sql, "CREATE TABLE readings (id bigint PRIMARY KEY, note text)"); err != nil {
		return nil, err
	}
	from := source{database: db, table: "readings", rows: r.transactionMB * 1_000_000 / rowBytes}
	applied, err := r.follower(ctx, &from, postgres, direct, from.rows)
	if err != nil {
		return nil, err
	}
	if _, err := db.sql.ExecContext(ctx, "INSERT INTO readings SELECT n, rpad('', $1, md5(n::text)) FROM generate_series(1, $2::int) n", rowBytes, from.rows); err != nil {
		return nil, err
	}
	return []figure{{work: fmt.Sprintf("One transaction of %d MB", r.transactionMB), measure: duration, towline: applied}}, applied.take(ctx, true)
}
