package sqlite

import (
	"database/sql/driver"
	"testing"
	"time"

	"github.com/towline-db/towline/internal/model"
)

func BenchmarkEncode(b *testing.B) {
	placed := time.Date(2024, time.March, 1, 9, 30, 0, 0, time.UTC)
	row := model.Row{
		model.IntValue(1_000_000), model.BoolValue(true), model.DecimalValue("1234.50"), model.FloatValue(1.0 / 3),
		model.TimeValue(placed), model.TextValue("port 976"), model.NullValue(), model.JSONValue(`{"tags":["tide","swell"]}`),
	}
	forms := make([]form, len(row))
	var args []driver.NamedValue
	b.ReportAllocs()
	for b.Loop() {
		args = appendRow(args[:0], forms, row)
	}
}
