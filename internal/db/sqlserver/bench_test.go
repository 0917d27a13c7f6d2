package sqlserver

import (
	"strings"
	"testing"
	"time"

	"github.com/towline-db/towline/internal/model"
)

// BenchmarkEncode checks a row of about 500 bytes, and turns it into the driver's values.
func BenchmarkEncode(b *testing.B) {
	table := &model.Table{}
	var row model.Row
	add := func(t model.Type, v model.Value) {
		table.Columns, row = append(table.Columns, model.Column{Type: t}), append(row, v)
	}
	add(model.TypeText, model.TextValue("65a1b2c3d4e5f6a7b8c90001"))
	add(model.TypeBigint, model.IntValue(-42))
	add(model.TypeDouble, model.FloatValue(0.1))
	add(model.TypeDecimal, model.DecimalValue("12.50"))
	add(model.TypeBool, model.BoolValue(true))
	add(model.TypeTimestamp, model.TimeValue(time.UnixMilli(1711848600120)))
	add(model.TypeUUID, model.TextValue("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"))
	add(model.TypeBytes, model.BytesValue("\x00\xff"))
	add(model.TypeJSON, model.JSONValue(`{"text":"`+strings.Repeat("word ", 76)+`"}`))
	rows, cells := []model.Row{row}, make([]any, len(row))
	b.ReportAllocs()
	for b.Loop() {
		if err := CheckRows(table, rows); err != nil {
			b.Fatal(err)
		}
		for i, v := range row {
			cells[i] = encode(table.Columns[i].Type, v)
		}
	}
}
