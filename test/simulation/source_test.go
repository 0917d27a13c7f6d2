package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/towline-db/towline/internal/bsondoc"
	"github.com/towline-db/towline/internal/model"
)

const keySpace = 24 // few keys, so that loads and changes meet

// record is a document with a field for a column and an array for a child table.
type record struct {
	ID    int64   `bson:"_id"`
	Value int64   `bson:"value"`
	Items []int64 `bson:"items"`
	Pad   string  `bson:"pad,omitempty"`
}

// row returns r as a document, or as the row of a table that has no items.
func (r record) row(t *model.Table) model.Row {
	if !t.IsCollection() {
		return model.Row{model.IntValue(r.ID), model.IntValue(r.Value)}
	}
	raw, err := bson.Marshal(r)
	if err != nil {
		panic(err)
	}
	row, err := bsondoc.Row(new(model.Arena), raw)
	if err != nil {
		panic(err)
	}
	return row
}

func keyRow(t *model.Table, id int64) model.Row { return model.Row{record{ID: id}.row(t)[0], {}} }

func keyOf(row model.Row) int64 {
	if row[0].Kind() == model.BSON {
		return bsondoc.Of(row[0]).Int()
	}
	return row[0].Int()
}

type collection struct {
	table   *model.Table
	records map[int64]record
}

// database is the source: collections, and a log of transactions.
type database struct {
	identity    string
	collections map[string]*collection
	made        int
	relational  bool
	log         [][]model.Event
	oldest      int // the log before it is gone
}

func newDatabase(identity string) *database {
	return &database{identity: identity, collections: map[string]*collection{}}
}

func (d *database) create(name string) *collection {
	d.made++
	c := &collection{model.Collection("db", name, fmt.Sprint(d.identity, d.made)), map[int64]record{}}
	if d.relational {
		c.table.Columns = []model.Column{{Name: "id", Type: model.TypeBigint}, {Name: "value", Type: model.TypeBigint}}
	}
	d.collections[name] = c
	return c
}

func (d *database) records(t *model.Table) map[int64]record {
	if c := d.collections[t.Name]; c != nil {
		return c.records
	}
	return nil
}

type source struct {
	*process
	filter model.Filter
}

func (s source) Close() error { return nil }

func (s source) Identity(ctx context.Context) (identity string, err error) {
	return identity, s.call(ctx, "identity", func() error { identity = s.source.identity; return nil })
}

func (s source) Catalog(ctx context.Context) (model.Catalog, error) {
	var catalog model.Catalog
	err := s.call(ctx, "catalog", func() error {
		for _, name := range slices.Sorted(maps.Keys(s.source.collections)) {
			if t := s.source.collections[name].table; s.filter(t.Database, t.Name) {
				catalog.Tables = append(catalog.Tables, t)
			} else {
				catalog.Others = append(catalog.Others, t)
			}
		}
		return nil
	})
	return catalog, err
}

// Estimate is sometimes far too high, so that the engine prepares for a large table.
func (s source) Estimate(ctx context.Context, t *model.Table) (int64, error) {
	return keySpace << (20 * s.dice(s.name+" size of "+t.Name).IntN(2)), s.call(ctx, "estimate "+t.Name, func() error { return nil })
}

func (s source) Sample(ctx context.Context, t *model.Table, n int) ([]model.Row, error) {
	rows, _, err := s.read(ctx, t, span{0, keySpace}, n)
	return rows, err
}

// span is the keys from its first up to its second.
type span [2]int64

func (p span) encode() model.Range { return fmt.Appendf(nil, "[%d,%d]", p[0], p[1]) }

func (s source) Split(ctx context.Context, t *model.Table, n int) ([]model.Range, error) {
	var ranges []model.Range
	for i := range int64(n) {
		ranges = append(ranges, span{i * keySpace / int64(n), (i + 1) * keySpace / int64(n)}.encode())
	}
	return ranges, s.call(ctx, "split "+t.Name, func() error { return nil })
}

func (s source) read(ctx context.Context, t *model.Table, part span, limit int) ([]model.Row, span, error) {
	var rows []model.Row
	err := s.call(ctx, fmt.Sprint("read ", t.Name, part), func() error {
		for ; part[0] < part[1] && len(rows) < limit; part[0]++ {
			if r, ok := s.source.records(t)[part[0]]; ok {
				rows = append(rows, r.row(t))
			}
		}
		return nil
	})
	return rows, part, err
}

func (s source) Scan(ctx context.Context, t *model.Table, r model.Range) iter.Seq2[model.Page, error] {
	return func(yield func(model.Page, error) bool) {
		var part span
		err := json.Unmarshal(r, &part)
		for more := true; more; {
			var page model.Page
			if err == nil {
				page.Rows, part, err = s.read(ctx, t, part, 2)
			}
			if part[0] < part[1] {
				page.Rest = part.encode()
			}
			more = yield(page, err) && err == nil && page.Rest != nil
		}
	}
}

func (s source) CheckStream(ctx context.Context, sub model.Subscription) error {
	_, err := s.Stream(ctx, sub)
	return err
}

func (s source) Stream(ctx context.Context, sub model.Subscription) (model.Stream, error) {
	log, from := &stream{source: s}, sub.From
	err := s.call(ctx, "stream", func() (err error) {
		if log.next = len(s.source.log); from != nil {
			log.next, err = strconv.Atoi(string(from))
		}
		if log.next < s.source.oldest {
			return model.ErrHistoryLost
		}
		return err
	})
	return log, err
}

type stream struct {
	source
	next, offset int   // the transaction to return, and how much of it has been
	marks        []int // the log's length at each
}

// Next returns a few transactions, or a piece of one.
func (s *stream) Next(ctx context.Context) (model.Batch, error) {
	dice := s.dice(s.name + " batch")
	if err := pause(ctx, time.Duration(dice.IntN(100))*time.Millisecond); err != nil {
		return model.Batch{}, err
	}
	var batch model.Batch
	err := s.call(ctx, "next", func() error {
		log := s.world.source.log
		if s.next < s.world.source.oldest {
			return model.ErrHistoryLost
		}
		if s.next < len(log) && len(log[s.next])-s.offset > 1 && dice.IntN(3) == 0 {
			batch.Events = s.taken(log[s.next][s.offset : s.offset+1])
			s.offset++
			return nil
		}
		for end := min(len(log), s.next+1+dice.IntN(20)); s.next < end; s.next, s.offset = s.next+1, 0 {
			batch.Events = append(batch.Events, s.taken(log[s.next][s.offset:])...)
		}
		batch.End = model.Position(strconv.Itoa(s.next))
		for i, length := range s.marks {
			if length <= s.next {
				batch.Mark = uint64(i + 1)
			}
		}
		return nil
	})
	return batch, err
}

func (s *stream) taken(events []model.Event) []model.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e model.Event) bool { return !s.filter(e.Table.Database, e.Table.Name) })
}

func (s *stream) Mark(ctx context.Context) (uint64, error) {
	var mark int
	err := s.call(ctx, "mark", func() error {
		s.marks = append(s.marks, len(s.world.source.log))
		mark = len(s.marks)
		return nil
	})
	return uint64(mark), err
}

func (s source) Lookup(ctx context.Context, t *model.Table, _ []int, keys []model.Row) iter.Seq2[model.Row, error] {
	var rows []model.Row
	err := s.call(ctx, "lookup "+t.Name, func() error {
		for _, key := range keys {
			if r, ok := s.source.records(t)[keyOf(key)]; ok {
				rows = append(rows, r.row(t))
			}
		}
		return nil
	})
	return sequence(rows, err)
}

// Ack discards the log at once, as a queue does.
func (s *stream) Ack(ctx context.Context, p model.Position) error {
	return s.call(ctx, "ack", func() error {
		through, err := strconv.Atoi(string(p))
		s.world.source.oldest = max(s.world.source.oldest, through)
		return err
	})
}

func sequence(rows []model.Row, err error) iter.Seq2[model.Row, error] {
	return func(yield func(model.Row, error) bool) {
		if err != nil {
			yield(nil, err)
			return
		}
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}
