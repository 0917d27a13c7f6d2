package simulation

import (
	"context"
	"iter"
	"testing"

	"github.com/towline-db/towline/internal/model"
)

// lockstep joins a source and a sink so that the first page cannot be written until the second has been read.
type lockstep struct {
	model.Source
	release chan struct{}
}

func (lockstep) Estimate(context.Context, *model.Table) (int64, error) { return keySpace, nil }

func (l lockstep) Split(ctx context.Context, t *model.Table, _ int) ([]model.Range, error) {
	return l.Source.Split(ctx, t, 1)
}

func (l lockstep) Scan(ctx context.Context, t *model.Table, r model.Range) iter.Seq2[model.Page, error] {
	return func(yield func(model.Page, error) bool) {
		pages := 0
		for page, err := range l.Source.Scan(ctx, t, r) {
			if pages++; pages == 2 {
				close(l.release)
			}
			if !yield(page, err) {
				return
			}
		}
	}
}

type heldSink struct {
	model.Sink
	until <-chan struct{}
}

func (s heldSink) Begin(ctx context.Context, lane int) (model.Tx, error) {
	if lane > 0 {
		<-s.until
	}
	return s.Sink.Begin(ctx, lane)
}

// loadHeld copies a table into a sink that writes nothing until the source releases it.
func loadHeld(t *testing.T, wrap func(lockstep) model.Source) {
	inWorld(t, 0, func(w *world) {
		records := w.source.create("pages").records
		for id := range int64(keySpace) {
			records[id] = record{ID: id}
		}
		p, release := w.pipeline("first", "name: overlap"), make(chan struct{})
		openSource, openSink := p.OpenSource, p.OpenSink
		p.OpenSource = func(ctx context.Context) (model.Source, error) {
			source, err := openSource(ctx)
			return wrap(lockstep{source, release}), err
		}
		p.OpenSink = func(ctx context.Context) (model.Sink, error) {
			sink, err := openSink(ctx)
			return heldSink{sink, release}, err
		}
		w.must(p.Copy(w.t.Context()))
		if loaded := len(w.target.tables["pages"].rows); loaded != len(records) {
			t.Errorf("loaded %d of %d rows", loaded, len(records))
		}
	})
}

// If reading waited for writing, the virtual clock would report a deadlock.
func TestALoadReadsOnWhileItWrites(t *testing.T) {
	loadHeld(t, func(l lockstep) model.Source { return l })
}

// rereading gives every page but the last twice, as a source does that must read a table again.
type rereading struct{ lockstep }

func (l rereading) Scan(ctx context.Context, t *model.Table, r model.Range) iter.Seq2[model.Page, error] {
	return func(yield func(model.Page, error) bool) {
		for page, err := range l.Source.Scan(ctx, t, r) {
			if page.Rest == nil {
				close(l.release)
			} else if !yield(page, err) {
				return
			}
			if !yield(page, err) {
				return
			}
		}
	}
}

// The sink fails the test if a key repeats in a write.
func TestPagesThatAreJoinedMayShareKeys(t *testing.T) {
	loadHeld(t, func(l lockstep) model.Source { return rereading{l} })
}
