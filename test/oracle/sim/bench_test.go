package sim_test

import (
	"testing"

	"github.com/towline-db/towline/test/oracle"
)

func BenchmarkMillionRows(b *testing.B) {
	db := oracle.SQL(b, oracle.URL(b))
	exec := func(b *testing.B, statement string, args ...any) {
		if _, err := db.Exec(statement, args...); err != nil {
			b.Fatal(err)
		}
	}
	exec(b, "CREATE TABLE t (id NUMBER PRIMARY KEY, s VARCHAR2(40))")
	b.Run("insert", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			exec(b, "TRUNCATE TABLE t")
			exec(b, "INSERT INTO t SELECT LEVEL, 'row ' || LEVEL FROM dual CONNECT BY LEVEL <= 1000000")
		}
	})
	b.Run("update by key", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			exec(b, "UPDATE t SET s = 'x' WHERE id = :1", 765432)
		}
	})
}
