package engine

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/towline-db/towline/internal/mapping"
	"github.com/towline-db/towline/internal/model"
	"github.com/towline-db/towline/internal/monitor"
)

func (r *round) saveKeysAhead(ctx context.Context, tables []*table) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range tables {
		if err := r.fixKeys(ctx, t, nil); err != nil {
			return err
		}
	}
	if !r.stateDiff {
		return nil
	}
	return r.saveKeys(ctx)
}

// savedKeys returns t's kind of key, once the checkpoint has it.
func (r *round) savedKeys(ctx context.Context, t *table, rows []model.Row) (mapping.KeyKind, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !t.lacksKeyKind() {
		return t.Keys, r.keysLost
	}
	if err := r.fixKeys(ctx, t, rows); err != nil {
		return "", err
	}
	return t.Keys, r.saveKeys(ctx)
}

// recordPage notes a page that is committed, and saves the state now and then.
func (r *round) recordPage(ctx context.Context, t *table, index int, page model.Page) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, rows := t.Source.String(), int64(len(page.Rows))
	t.Ranges[index], t.Rows, r.progressed = page.Rest, t.Rows+rows, true
	t.Filled = t.Filled || rows > 0
	r.Monitor.Count(name, monitor.Counts{Loaded: rows})
	r.Monitor.Advance(name, rows)
	if !slices.ContainsFunc(t.Ranges, func(part model.Range) bool { return part != nil }) {
		t.Phase, t.Ranges = loaded, nil
		r.Monitor.End(name)
		slog.Info("loaded", "table", name, "rows", t.Rows)
	}
	if r.pages != nil && rows > 0 {
		r.pages.Release(1)
	}
	if time.Since(r.savedAt) < r.Timing.Checkpoint {
		return nil
	}
	return r.save(ctx, r.pages == nil)
}

func (r *round) saveKeys(ctx context.Context) error {
	err := r.save(ctx, false)
	r.keysLost = cmp.Or(r.keysLost, err)
	return err
}

// save is saveState for a worker that has mu. If aside is set, the others go on while the target commits.
// After one failure all fail, since the main lane is unusable and the state in memory is ahead of the saved one.
func (r *round) save(ctx context.Context, aside bool) error {
	if r.pages != nil { // the pages in hand need the lock to be counted
		r.mu.Unlock()
		err := r.pages.Acquire(ctx, int64(r.loaders()))
		if r.mu.Lock(); err != nil {
			return err
		}
		defer r.pages.Release(int64(r.loaders()))
	}
	r.main.Lock()
	r.stateDiff = true
	checkpoint, announce, err := r.checkpoint()
	r.stateDiff, r.savedAt = false, time.Now()
	if aside {
		r.mu.Unlock()
		defer r.mu.Lock()
	}
	defer r.main.Unlock()
	if r.failed = cmp.Or(r.failed, err); r.failed != nil {
		return r.failed
	}
	if r.failed = r.commitMain(ctx, checkpoint); r.failed == nil {
		r.saved = checkpoint.Position
		announce()
	} else if r.tx != nil {
		r.tx.Rollback()
	}
	return r.failed
}
