package main

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// againstBareStream sets towline sync, working off the changes made while it was stopped, against merely reading them.
func againstBareStream(ctx context.Context, r *rig, w workload) ([]figure, error) {
	from, err := r.newSource(ctx, w, r.rows, &r.passing)
	if err != nil {
		return nil, err
	}
	intoPostgres, err1 := r.follower(ctx, &from, postgres, direct, r.changes())
	intoMongo, err2 := r.follower(ctx, &from, mongoDB, direct, r.changes())
	inLanes, err3 := r.follower(ctx, &from, postgres, direct, r.changes(), "--lanes", "4")
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	readings, past := from.mongo.Collection(from.table), newHistory(&from)
	var start bson.Raw
	bare := r.reader("the bare stream", r.changes(), func(ctx context.Context) (int, error) { return readBareStream(ctx, readings, start, r.changes()) })
	makeBacklog := func() (err error) {
		if start, err = presentToken(ctx, readings); err != nil {
			return err
		}
		return past.changeReadings(ctx, w.key, r.changes())
	}
	return []figure{
		{"MongoDB backlog into PostgreSQL, " + w.label, speed, intoPostgres, bare, atLeast(0.4)},
		{"The same with 4 lanes", speed, inLanes, bare, goal{}},
		{"MongoDB backlog into MongoDB, " + w.label, speed, intoMongo, bare, atLeast(0.25)},
	}, r.alternate(ctx, makeBacklog, inLanes, intoPostgres, bare, intoMongo)
}

// presentToken returns the point after which a change stream gives the changes that are yet to be made.
func presentToken(ctx context.Context, collection *mongo.Collection) (bson.Raw, error) {
	stream, err := collection.Watch(ctx, mongo.Pipeline{})
	if err != nil {
		return nil, err
	}
	return stream.ResumeToken(), stream.Close(ctx)
}

// readBareStream reads up to count events, with no look-up, decoding or writing.
func readBareStream(ctx context.Context, collection *mongo.Collection, start bson.Raw, count int) (read int, err error) {
	stream, err := collection.Watch(ctx, mongo.Pipeline{}, options.ChangeStream().SetResumeAfter(start))
	if err != nil {
		return 0, err
	}
	defer stream.Close(ctx)
	for read < count && stream.Next(ctx) {
		read++
	}
	return read, stream.Err()
}
