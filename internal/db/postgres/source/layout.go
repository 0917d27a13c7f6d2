package source

import (
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/towline-db/towline/internal/model"
)

// layout is how the log gives the rows of one leaf.
type layout struct {
	*shape
	fields   []field
	followed []int // the key and the joins
	expected bool  // the fields are the catalog's columns
	hasKey   bool  // new rows have the key
	hasOld   bool  // old rows have the followed columns
	// unordered says that no index keeps the key unique within a transaction.
	unordered bool
}

type field struct {
	column   int // in the asked table, or -1
	identity bool
}

func newLayout(t *shape, m *pglogrepl.RelationMessage) *layout {
	key := t.asked.Names(t.asked.Key)
	l := &layout{shape: t, followed: t.needsOld(), unordered: len(t.Key.Columns) == 0 || !containsAll(key, t.Key.Columns)}
	var logged, identity []string
	matches := 0
	for _, c := range m.Columns {
		f := field{column: -1, identity: c.Flags&1 != 0}
		if a := t.attribute(c.Name); a != nil && sameText(a.Type, c.DataType) {
			same := a.Type == c.DataType && a.Modifier == c.TypeModifier
			if same {
				matches++
			}
			// A key that has only been widened still names its row.
			if column := t.asked.Column(c.Name); same || slices.Contains(l.followed, column) {
				if f.column, logged = column, append(logged, c.Name); f.identity {
					identity = append(identity, c.Name)
				}
			}
		}
		l.fields = append(l.fields, f)
	}
	l.expected = matches == len(m.Columns) && !slices.ContainsFunc(t.Attributes, func(a attribute) bool { return !a.Generated && !slices.Contains(logged, a.Name) })
	l.hasKey, l.hasOld = containsAll(logged, key), containsAll(identity, t.asked.Names(l.followed))
	return l
}

func (l *layout) event(d *decoder, op model.Op, before, after []cell) (model.Event, error) {
	event := model.Event{Table: l.asked, Op: op, Unordered: l.unordered}
	old, err := l.row(d, before, true)
	if event.Row = old; err != nil || op == model.Delete {
		return event, err
	}
	if event.Row, err = l.row(d, after, false); err != nil || old == nil {
		return event, err
	}
	for i, v := range event.Row {
		if v.Kind() == model.Absent { // a large value that has not changed
			event.Row[i] = old[i]
		}
	}
	event.Old = old
	return event, nil
}

// row leaves Absent what the log does not give. An old row has NULL outside the replica identity.
func (l *layout) row(d *decoder, tuple []cell, old bool) (row model.Row, err error) {
	if tuple == nil {
		return nil, nil
	}
	if len(tuple) != len(l.fields) {
		return nil, fmt.Errorf("the log has a row of %s with %d columns, not %d: run towline reload", l.asked, len(tuple), len(l.fields))
	}
	row = d.arena.Row(len(l.columns))
	for i, f := range l.fields {
		switch c := tuple[i]; {
		case f.column < 0, old && !f.identity, c.kind == pglogrepl.TupleDataTypeToast:
		case c.kind == pglogrepl.TupleDataTypeNull:
			row[f.column] = model.NullValue()
		default:
			if row[f.column], err = l.value(d, f.column, c.text); err != nil {
				return nil, err
			}
		}
	}
	return row, nil
}
