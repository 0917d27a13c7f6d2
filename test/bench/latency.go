package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/towline-db/towline/test/towline/program"
)

const changeInterval = time.Millisecond

// announce has the target tell of each row when its commit makes it visible.
const announce = `CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_notify('visible', NEW._id); RETURN NULL; END $$;
CREATE TRIGGER announce AFTER INSERT OR UPDATE ON readings FOR EACH ROW EXECUTE FUNCTION announce()`

// A relay follows a source from now on, until stop, which may add to the run.
type relay func(ctx context.Context, from source, to *database) (stop func(*run) error, err error)

// measureLatency times each of a steady flow of changes from its commit until the target shows it.
func measureLatency(ctx context.Context, r *rig) ([]figure, error) {
	watch := func(name string, start relay) *side {
		return &side{name: name, once: func(ctx context.Context, _ bool) (run, error) { return r.watchChanges(ctx, start) }}
	}
	ours, theirs := watch("towline sync", r.startSync), watch("a row at a time", startBareRelay)
	return []figure{{"Commit to visible at 1,000 changes/s, p99", tail, ours, theirs, atMost(2)}}, r.alternate(ctx, nil, ours, theirs)
}

func (r *rig) watchChanges(ctx context.Context, start relay) (run, error) {
	changes := r.rows / 50
	from, err := r.newSource(ctx, ascending, changes, &r.passing)
	if err != nil {
		return run{}, err
	}
	to, err := r.target(ctx, postgres)
	if err != nil {
		return run{}, err
	}
	if _, err := r.call(ctx, "sync", "--until-caught-up", from.url, to.url); err != nil {
		return run{}, err
	}
	listener, err := pgx.Connect(ctx, to.url)
	if err != nil {
		return run{}, err
	}
	defer listener.Close(ctx)
	if _, err := listener.Exec(ctx, announce+"; LISTEN visible"); err != nil {
		return run{}, err
	}
	stop, err := start(ctx, from, to)
	if err != nil {
		return run{}, err
	}
	var delays []time.Duration
	measured, err := r.timed(ctx, changes, func() (err error) {
		delays, err = timeChanges(ctx, from.mongo.Collection(from.table), listener, changes)
		return err
	})
	if err := errors.Join(err, stop(&measured)); err != nil {
		return run{}, err
	}
	slices.Sort(delays)
	measured.p50, measured.p99 = delays[changes/2], delays[changes*99/100]
	from.rows += changes / 2
	return measured, r.check(ctx, from, to, true)
}

// timeChanges updates and inserts by turns, on a schedule that no slow write holds up, and returns each change's delay.
func timeChanges(ctx context.Context, readings *mongo.Collection, listener *pgx.Conn, changes int) ([]time.Duration, error) {
	key := func(i int) int { return i + i%2*changes }
	committed, visible := make([]time.Time, changes), make(map[string]time.Time, changes)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(changes)*changeInterval+5*time.Minute)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for len(visible) < changes {
			news, err := listener.WaitForNotification(ctx)
			if err != nil {
				return fmt.Errorf("%d of %d changes arrived: %w", len(visible), changes, err)
			}
			visible[news.Payload] = time.Now()
		}
		return nil
	})
	began := time.Now()
	for i := 0; i < changes && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i) * changeInterval)))
		group.Go(func() (err error) {
			if i%2 == 0 {
				_, err = readings.UpdateByID(ctx, ascendingID(key(i)), revise)
			} else {
				_, err = readings.InsertOne(ctx, newReading(ascendingID, key(i)))
			}
			committed[i] = time.Now()
			return err
		})
	}
	err := group.Wait()
	delays := make([]time.Duration, changes)
	for i := range delays {
		delays[i] = visible[ascendingID(key(i)).Hex()].Sub(committed[i])
	}
	return delays, err
}

func (r *rig) startSync(ctx context.Context, from source, to *database) (func(*run) error, error) {
	process, err := program.Start(r.towline, []string{"sync", from.url, to.url}, nil)
	if err != nil {
		return nil, err
	}
	return func(measured *run) error {
		process.Signal(os.Interrupt)
		result, err := process.Wait(ctx)
		measured.client, measured.peak = measured.client+result.CPU, result.PeakRSS
		if err == nil && result.Code != 0 {
			return fmt.Errorf("towline sync exited with code %d:\n%s", result.Code, result.Stderr)
		}
		return err
	}, process.WaitLog(ctx, "caught up with the source", 1)
}

// startBareRelay writes each event as a transaction of its own, with no checkpoint.
func startBareRelay(ctx context.Context, from source, to *database) (func(*run) error, error) {
	stream, err := from.mongo.Collection(from.table).Watch(ctx, mongo.Pipeline{}, options.ChangeStream().SetFullDocument(options.UpdateLookup))
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(ctx, to.url)
	if err != nil {
		return nil, errors.Join(err, stream.Close(ctx))
	}
	reading, cancel := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error {
		for stream.Next(reading) {
			document := stream.Current.Lookup("fullDocument").Document()
			text, err := bson.MarshalExtJSON(document, false, false)
			if err == nil {
				_, err = conn.Exec(ctx, "INSERT INTO readings VALUES ($1, $2::jsonb - '_id') ON CONFLICT (_id) DO UPDATE SET _more = excluded._more",
					document.Lookup("_id").ObjectID().Hex(), text)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return func(*run) error {
		cancel()
		return errors.Join(group.Wait(), stream.Close(ctx), conn.Close(ctx))
	}, nil
}
