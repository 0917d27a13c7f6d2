package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/towline-db/towline/internal/config"
	"github.com/towline-db/towline/internal/model"
)

// Outcome is what finalizing made of a constraint.
type Outcome string

// The outcomes.
const (
	Added    Outcome = "added"
	Present  Outcome = "present"  // the target had it already
	Planned  Outcome = "planned"  // Statements would add it
	Skipped  Outcome = "skipped"  // the target cannot have it
	Violated Outcome = "violated" // some rows break it
	Failed   Outcome = "failed"   // the target refused the statements
)

// Finding is one of the source's constraints, and what became of it.
type Finding struct {
	// What gives the table, the kind of constraint and its columns.
	What       string
	Outcome    Outcome
	Reason     string // why it was skipped, or failed
	Statements []string
	Violations model.Violations

	constraint model.Constraint
}

// Finalize adds the source's unique indexes and foreign keys to the target, or
// with dry set only plans to. It reports each in turn. One that cannot be added stops no other.
func (p *Pipeline) Finalize(ctx context.Context, source model.Source, sink model.Sink, dry bool, report func(*Finding) error) error {
	finalizer, ok := sink.(model.Finalizer)
	if !ok {
		return config.Mistake(errors.New("finalize is for SQL targets: in this one, create the indexes that you need yourself"))
	}
	saved, checkpoints, err := p.savedState(ctx, sink)
	if err != nil {
		return err
	}
	if len(saved.Tables) == 0 {
		return fmt.Errorf("the target has no pipeline %q: check --name, or run towline copy or sync first", p.Config.Name)
	}
	if !dry {
		if err := p.claimStopped(ctx, sink, saved.Split.Count); err != nil {
			return err
		}
		if saved.Split.Loading {
			return fmt.Errorf("pipeline %q may be in the middle of a load from its trail: run apply --until-caught-up first", p.Config.Name)
		}
		if !saved.Split.isLevel(p.Config.Name, checkpoints) {
			return fmt.Errorf("the %d ranges of pipeline %q stand at different places in the trail, so some rows are behind: "+
				"stop capture, and run every range with --until-caught-up, first", saved.Split.Count, p.Config.Name)
		}
	}
	inspection, err := p.Inspect(ctx, source, sink)
	if err != nil {
		return err
	}
	if !inspection.SameSource {
		return fmt.Errorf("pipeline %q was filled from another source: give that source's address", p.Config.Name)
	}
	for _, t := range inspection.Tables {
		if !t.Loaded || slices.ContainsFunc(t.Targets, func(d model.Description) bool { return !d.Exists || len(d.Missing) > 0 }) {
			return fmt.Errorf("%s is not wholly loaded: run towline copy, or sync --until-caught-up, first", t.Source)
		}
	}
	findings, err := (&translator{config: p.Config, tables: inspection.Tables}).translate(ctx, source)
	if err != nil {
		return err
	}
	for _, f := range findings {
		f.restOn(findings)
		switch err := f.settle(ctx, finalizer, dry); {
		case ctx.Err() != nil, model.IsTransient(err), errors.Is(err, model.ErrFenced):
			return fmt.Errorf("%s: %w; run the command again to go on", f.What, errors.Join(err, ctx.Err()))
		case errors.Is(err, errors.ErrUnsupported):
			f.Outcome, f.Reason = Skipped, err.Error()
		case err != nil:
			f.Outcome, f.Reason = Failed, err.Error()
		}
		if err := report(f); err != nil {
			return err
		}
	}
	return nil
}

// claimStopped claims a pipeline unless it, or one of its ranges, is running.
func (p *Pipeline) claimStopped(ctx context.Context, sink model.Sink, ranges int) error {
	const patience = 3 * time.Second // for a server to notice that the last owner has died
	for deadline := time.Now().Add(patience); ; {
		var err error
		for number := 2; number <= ranges && err == nil; number++ {
			if applier, failed := client(ctx, sink, Range{Number: number}.Checkpoint(p.Config.Name)); applier != nil {
				err = fmt.Errorf("range %d: %w", number, model.ErrHeld)
			} else {
				err = failed
			}
		}
		if err == nil {
			_, err = sink.Claim(ctx, p.Config.Name, 1)
		}
		if !errors.Is(err, model.ErrHeld) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w: stop it and any standby first, since constraints would refuse its writes", err)
		}
		if err := model.Sleep(ctx, p.Timing.Retry); err != nil {
			return err
		}
	}
}

// restOn puts a foreign key's columns in the order of its parent's unique index, or skips it if there is none.
func (f *Finding) restOn(all []*Finding) {
	c := &f.constraint
	if c.Parent == nil || f.Reason != "" {
		return
	}
	index := c.Parent.Key
	if !sameSet(index, c.Referenced) {
		at := slices.IndexFunc(all, func(other *Finding) bool {
			u := other.constraint
			return u.Parent == nil && u.Table == c.Parent && sameSet(u.Columns, c.Referenced) && slices.Contains([]Outcome{Added, Present, Planned}, other.Outcome)
		})
		if at < 0 {
			f.Reason = fmt.Sprintf("%s has no unique index for it to refer to", c.Parent.Name)
			return
		}
		index = all[at].constraint.Columns
	}
	columns := make([]int, len(index))
	for n, i := range index {
		columns[n] = c.Columns[slices.Index(c.Referenced, i)]
	}
	c.Columns, c.Referenced = columns, index
}

func (f *Finding) settle(ctx context.Context, target model.Finalizer, dry bool) (err error) {
	if f.Reason != "" {
		return model.Unsupported(f.Reason)
	}
	if f.Statements, err = target.Statements(ctx, f.constraint); err != nil || len(f.Statements) == 0 {
		f.Outcome = Present
		return err
	}
	if f.Violations, err = target.Violations(ctx, f.constraint); err != nil || f.Violations.Count > 0 {
		f.Outcome = Violated
		return err
	}
	if f.Outcome = Planned; dry {
		return nil
	}
	f.Outcome = Added
	return target.Constrain(ctx, f.constraint)
}
