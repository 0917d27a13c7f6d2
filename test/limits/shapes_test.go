package limits_test

import (
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/towline-db/towline/test/testdb"
)

// largest leaves room in MongoDB's 16 MiB for the _id and the fields' names.
const largest = 16<<20 - 100

var (
	everyTarget = []string{"postgres", "mysql", "mariadb", "sqlite", "mongodb"}
	sqlTargets  = everyTarget[:4]
)

var shapes = []shape{
	documents(shape{name: "bytes of text", small: 3 << 19, full: largest, into: everyTarget},
		func(size, version int) bson.D { return field(strings.Repeat(string(rune('a'+version)), size)) }),
	// JSON takes six bytes for each, so the full size makes 16 MiB of it.
	documents(shape{name: "control characters", small: 1 << 18, full: largest / 6, into: []string{"sqlite", "postgres"}},
		func(size, version int) bson.D { return field(strings.Repeat(string(rune(1+version)), size)) }),
	// At 12 bytes each, the full size is nearly 16 MiB.
	documents(shape{name: "numbers in a document", small: 10_000, full: 1_350_000, into: []string{"postgres", "mysql", "sqlite"}},
		func(size, version int) bson.D {
			return field(series(size, func(i int) int32 { return int32(i + version) }))
		}),
	documents(shape{name: "levels of nesting", small: 100, full: 100, into: everyTarget}, nest),
	documents(shape{name: "elements as rows", small: 2000, full: 100_000, into: sqlTargets,
		tables: `tables: {things: {children: {parts: {from: "v[]", columns: {n: int, label: text}}}}}`,
		rows:   func(size int) (string, int) { return "parts", 2 * documentsLoaded * size }},
		func(size, version int) bson.D {
			return field(series(size, func(i int) bson.M { return bson.M{"n": i + version, "label": "part", "spare": true} }))
		}),
	{name: "collections", small: 20, full: 2000, source: ownMongoDB, into: []string{"postgres", "mysql", "sqlite", "mongodb"},
		fill:   func(t *testing.T, source string, size int) { writeCollections(t, source, size, 0) },
		change: func(t *testing.T, source string, size int) { writeCollections(t, source, size, 1) },
		rows:   func(size int) (string, int) { return collectionName(size - 1), 2 }},
	columns(shape{name: "columns of numbers", into: []string{"mysql", "postgres", "mariadb", "sqlite", "mongodb"}}, "int"),
	columns(shape{name: "columns of text", into: []string{"mongodb", "postgres", "mysql", "mariadb", "sqlite"},
		refusals: map[string]string{"mysql": "do not fit a row", "mariadb": "do not fit a row"}}, "text"),
}

// documentsLoaded is enough to pass the cap if those that are written stay in memory.
const documentsLoaded = 6

// documents completes a shape whose one collection has documents that are loaded, then replaced and joined by as many more.
func documents(s shape, body func(size, version int) bson.D) shape {
	write := func(version int) func(*testing.T, string, int) {
		return func(t *testing.T, source string, size int) {
			things := testdb.Mongo(t, source).Collection("things")
			document, err := bson.Marshal(body(size, version))
			check(t, err)
			for id := range documentsLoaded << version {
				_, err := things.ReplaceOne(t.Context(), bson.M{"_id": id}, bson.Raw(document), options.Replace().SetUpsert(true))
				check(t, err)
			}
		}
	}
	s.source, s.fill, s.change = testdb.MongoDB, write(0), write(1)
	if s.rows == nil {
		s.rows = func(int) (string, int) { return "things", 2 * documentsLoaded }
	}
	return s
}

func field[T any](value T) bson.D { return bson.D{{Key: "v", Value: value}} }

func series[T any](n int, element func(int) T) []T {
	elements := make([]T, n)
	for i := range elements {
		elements[i] = element(i)
	}
	return elements
}

// nest returns documents within each other, or in the second version arrays and documents by turns.
func nest(levels, version int) bson.D {
	document := field(int64(version))
	for levels--; levels > 0; levels-- {
		if version == 0 || levels == 1 {
			document = field(document)
		} else {
			document, levels = field(bson.A{document}), levels-1
		}
	}
	return document
}

func collectionName(i int) string { return fmt.Sprint("c", i) }

// ownMongoDB starts a server for one test. A shared one keeps the files of dropped collections for a while,
// and with ten thousand of them it spends nearly all of its time in checkpoints.
func ownMongoDB(t testing.TB) string {
	return testdb.StartMongo(t, testdb.MongoOptions{}).URL("many")
}

func writeCollections(t *testing.T, source string, n, id int) {
	db := testdb.Mongo(t, source)
	var group errgroup.Group
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error {
			_, err := db.Collection(collectionName(i)).InsertOne(t.Context(), bson.M{"_id": id, "v": i})
			return err
		})
	}
	check(t, group.Wait())
}

// columns completes a shape whose one table has columns of a type. Its rows are loaded, then all changed and doubled.
func columns(s shape, columnType string) shape {
	const rows = 1000
	list := func(size int, format string) string {
		return strings.Join(series(size-1, func(i int) string { return fmt.Sprintf(format, i) }), ", ")
	}
	insert := func(size, from int) string {
		return fmt.Sprintf("INSERT INTO wide SELECT id, %s FROM generate_series(%d, %d) id", list(size, "id + %d"), from, from+rows-1)
	}
	run := func(t *testing.T, source, statements string) {
		_, err := testdb.SQL(t, source).ExecContext(t.Context(), statements)
		check(t, err)
	}
	s.small, s.full, s.source = 100, 1000, testdb.Postgres
	s.fill = func(t *testing.T, source string, size int) {
		run(t, source, "CREATE TABLE wide (id int PRIMARY KEY, "+list(size, "c%d "+columnType)+"); "+insert(size, 0))
	}
	s.change = func(t *testing.T, source string, size int) {
		run(t, source, fmt.Sprintf("UPDATE wide SET c%d = -id; %s", size-2, insert(size, rows)))
	}
	s.rows = func(int) (string, int) { return "wide", 2 * rows }
	return s
}
