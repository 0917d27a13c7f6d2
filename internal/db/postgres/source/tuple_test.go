package source

import (
	"bytes"
	"slices"
	"testing"

	"github.com/jackc/pglogrepl"
)

var rowMessages = []string{
	"I\x00\x00\x40\x01N\x00\x03t\x00\x00\x00\x0242nt\x00\x00\x00\x00",
	"I\x00\x00\x40\x01N\x00\x00",
	"U\x00\x00\x40\x01N\x00\x02t\x00\x00\x00\x011u",
	"U\x00\x00\x40\x01K\x00\x02t\x00\x00\x00\x011nN\x00\x02t\x00\x00\x00\x012u",
	"D\x00\x00\x40\x01O\x00\x02t\x00\x00\x00\x011t\x00\x00\x00\x03abc",
}

func TestOnlyWholeRowMessagesAreRead(t *testing.T) {
	var m rowMessage
	for _, whole := range rowMessages {
		op, _ := rowOp([]byte(whole))
		longer := []byte(whole[1:] + "n")
		for size := range len(longer) + 1 {
			if err := m.parse(op, longer[:size]); (err == nil) != (size == len(whole)-1) {
				t.Errorf("%q, for %q: %v", longer[:size], whole, err)
			}
		}
	}
}

func FuzzRowMessagesAgreeWithTheDriver(f *testing.F) {
	for _, message := range rowMessages {
		f.Add([]byte(message))
	}
	var m rowMessage
	f.Fuzz(func(t *testing.T, data []byte) {
		op, isRow := rowOp(data)
		if !isRow || m.parse(op, data[1:]) != nil || len(m.cells) == 0 { // the driver refuses a row of no columns
			return
		}
		var relation uint32
		var before, after *pglogrepl.TupleData
		message, err := pglogrepl.Parse(data)
		switch want := message.(type) {
		case *pglogrepl.InsertMessage:
			relation, after = want.RelationID, want.Tuple
		case *pglogrepl.UpdateMessage:
			relation, before, after = want.RelationID, want.OldTuple, want.NewTuple
		case *pglogrepl.DeleteMessage:
			relation, before = want.RelationID, want.OldTuple
		}
		if err != nil || m.relation != relation || !sameCells(m.before, before) || !sameCells(m.after, after) {
			t.Errorf("%q gave %+v, and the driver %+v, %v", data, m, message, err)
		}
	})
}

func sameCells(have []cell, want *pglogrepl.TupleData) bool {
	if have == nil || want == nil {
		return have == nil && want == nil
	}
	return slices.EqualFunc(have, want.Columns, func(c cell, column *pglogrepl.TupleDataColumn) bool {
		return c.kind == column.DataType && bytes.Equal(c.text, column.Data)
	})
}
