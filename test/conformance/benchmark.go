package conformance

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/towline-db/towline/internal/model"
)

// BenchmarkSink measures one lane on rows of about 500 bytes in the direct
// mapping. An operation is a transaction of 2,000 rows.
func BenchmarkSink(b *testing.B, target Target) {
	const page, existing = 2000, 100_000
	document := `{"name":"Ada","age":36,"tags":["a","b","c"],"address":{"city":"Leeds","zip":"LS1"},"text":"` + strings.Repeat("word ", 76) + `"}`
	row := func(n int) model.Row { return model.Row{text(fmt.Sprintf("%024x", n)), model.JSONValue(document)} }

	s, err := target.Open(b.Context(), target.NewURL(b))
	must(b, err)
	defer s.Close()
	_, err = s.Claim(b.Context(), pipeline, 1)
	must(b, err)
	t := table("documents", 1, textKey("_id"), column("_more", model.TypeJSON))
	must(b, s.Prepare(b.Context(), t))
	commit := func(b *testing.B, send func(model.Tx, context.Context, []model.Writes) error, w model.Writes) {
		tx, err := s.Begin(b.Context(), 0)
		must(b, err)
		defer tx.Rollback()
		must(b, send(tx, b.Context(), []model.Writes{w}))
		must(b, tx.Commit(b.Context(), nil))
	}
	loaded := 0
	load := func(b *testing.B) {
		w := puts(t)
		for ; len(w.Puts) < page; loaded++ {
			w.Puts = append(w.Puts, row(loaded))
		}
		commit(b, model.Tx.Insert, w)
	}
	for loaded < existing {
		load(b)
	}
	random := rand.New(rand.NewPCG(seed, 4))
	change := func(b *testing.B) {
		w := puts(t)
		for i, n := range random.Perm(existing)[:page] {
			if i%5 == 0 {
				w.Deletes = append(w.Deletes, row(n)[:1])
			} else {
				w.Puts = append(w.Puts, row(n))
			}
		}
		commit(b, model.Tx.Write, w)
	}
	measure := func(name string, step func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step(b)
			}
			b.ReportMetric(float64(b.N*page)/b.Elapsed().Seconds(), "rows/s")
		})
	}
	measure("Changes", change)
	measure("Load", load)
}
