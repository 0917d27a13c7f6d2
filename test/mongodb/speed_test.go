package mongodb_test

import (
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/towline-db/towline/test/conformance"
	"github.com/towline-db/towline/test/testdb"
)

// BenchmarkBacklog reads a backlog of inserts, updates and deletes, and compares a bare change stream.
func BenchmarkBacklog(b *testing.B) {
	const rows, events = 40_000, 100_000
	db := open(b, testdb.MongoDB(b))
	db.run(`{'create':'a'}`, `{'create':'other'}`)
	source := db.source("a")
	conformance.SourceTable(b, source, "a")
	reader := conformance.ReadSource(b, source, nil)
	reader.Batches()
	reader.Close()
	opening, err := db.Watch(b.Context(), bson.A{})
	check(b, err)
	token := opening.ResumeToken()
	check(b, opening.Close(b.Context()))

	documents := make([]bson.D, rows)
	for i := range documents {
		documents[i] = document(i, strings.Repeat("x", 480))
	}
	db.insert("a", documents...)
	db.run(`{'update':'a', 'updates':[{'q':{}, 'u':{'$set':{'n':1}}, 'multi':true}]}`,
		`{'delete':'a', 'deletes':[{'q':{'_id':{'$mod':[2, 0]}}, 'limit':0}]}`)

	var ours, bare time.Duration
	b.ReportAllocs()
	for b.Loop() {
		began := time.Now()
		backlog := conformance.ReadSource(b, source, reader.End)
		for n := 0; n < events; {
			n += len(backlog.Next().Events)
		}
		backlog.Close()
		ours, began = ours+time.Since(began), time.Now()
		plain, err := db.Watch(b.Context(), bson.A{}, options.ChangeStream().SetStartAfter(token))
		check(b, err)
		for range events {
			if !plain.Next(b.Context()) {
				b.Fatal(plain.Err())
			}
		}
		check(b, plain.Close(b.Context()))
		bare += time.Since(began)
	}
	b.ReportMetric(float64(b.N*events)/ours.Seconds(), "events/s")
	b.ReportMetric(bare.Seconds()/ours.Seconds(), "x-bare")
}

// BenchmarkMark times a write, a mark and its arrival.
func BenchmarkMark(b *testing.B) {
	for name, url := range map[string]func(testing.TB) string{"ReplicaSet": testdb.MongoDB, "Sharded": testdb.MongoSharded} {
		b.Run(name, func(b *testing.B) {
			db := open(b, url(b))
			db.run(`{'create':'a'}`)
			reader := conformance.ReadSource(b, db.source(), nil)
			b.ReportAllocs()
			for b.Loop() {
				db.insert("a", bson.D{})
				reader.Batches()
			}
		})
	}
}
