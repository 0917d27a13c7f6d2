package mongodb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/towline-db/towline/internal/model"
)

// statePartBytes is the most of a state that one document holds.
const statePartBytes = 1 << 20

// storedCheckpoint is the document that commits change. A long state goes on in
// Parts, which are written before it names them and never changed.
type storedCheckpoint struct {
	ID       ownID    `bson:"_id"`
	Format   int      `bson:"format"`
	Position []byte   `bson:"position"`
	State    []byte   `bson:"state"`
	Parts    []string `bson:"parts"`
}

type statePart struct {
	ID    ownID  `bson:"_id"`
	Epoch int64  `bson:"epoch"`
	State []byte `bson:"state"`
}

func (s *sink) Checkpoints(ctx context.Context) (map[string]model.Checkpoint, error) {
	return s.checkpoints(ctx, doc("_id.kind", kindCheckpoint))
}

func (s *sink) checkpoints(ctx context.Context, filter bson.D) (map[string]model.Checkpoint, error) {
	all := map[string]model.Checkpoint{}
	for document, err := range s.documents(ctx, s.database, s.find(ownCollection, bson.E{Key: "filter", Value: filter})) {
		if err != nil {
			return nil, s.explain(ctx, "read "+s.namespace(ownCollection), err)
		}
		pipeline, _ := bson.Raw(document).Lookup("_id", "pipeline").StringValueOK()
		format, _ := bson.Raw(document).Lookup("format").AsInt64OK()
		if err := s.checkFormat(pipeline, int(format)); err != nil {
			return nil, err
		}
		var stored storedCheckpoint
		if err = bson.Unmarshal(document, &stored); err == nil {
			all[pipeline], err = s.assemble(ctx, stored)
		}
		if err != nil {
			return nil, s.explain(ctx, fmt.Sprintf("read the checkpoint of pipeline %q", pipeline), err)
		}
	}
	return all, nil
}

// assemble joins a checkpoint's parts. If its owner replaces them meanwhile, it reads the new one.
func (s *sink) assemble(ctx context.Context, stored storedCheckpoint) (model.Checkpoint, error) {
	for _, name := range stored.Parts {
		var part statePart
		err := s.own().FindOne(ctx, doc("_id", ownID{stored.ID.Pipeline, kindState, name})).Decode(&part)
		if errors.Is(err, mongo.ErrNoDocuments) {
			var later storedCheckpoint
			if err = s.own().FindOne(ctx, doc("_id", stored.ID)).Decode(&later); err == nil {
				if !slices.Equal(later.Parts, stored.Parts) {
					return s.assemble(ctx, later)
				}
				err = fmt.Errorf("a part of it is gone: delete the pipeline's documents from %s, and load an empty target", ownCollection)
			}
		}
		if err != nil {
			return model.Checkpoint{}, err
		}
		stored.State = append(stored.State, part.State...)
	}
	return model.Checkpoint{Position: stored.Position, State: stored.State}, nil
}

// stage writes the parts of a long state, and returns the fields that make cp the checkpoint.
func (c *claim) stage(ctx context.Context, cp *model.Checkpoint) (fields bson.D, parts []string, err error) {
	fields, parts = doc("position", []byte(cp.Position)), []string{}
	if cp.State == nil {
		return fields, parts, nil
	}
	first := min(len(cp.State), statePartBytes)
	for state := range slices.Chunk(cp.State[first:], statePartBytes) {
		name := bson.NewObjectID().Hex()
		c.partless.Store(false)
		if _, err := c.own().InsertOne(ctx, statePart{ownID{c.pipeline, kindState, name}, c.epoch, state}); err != nil {
			return nil, nil, err
		}
		parts = append(parts, name)
	}
	return append(fields, bson.E{Key: "state", Value: cp.State[:first]}, bson.E{Key: "parts", Value: parts}), parts, nil
}

// save changes the checkpoint, if it is the one that this claim last committed.
// The driver reconnects unasked, also to a server that has been restored from a backup.
func (c *claim) save(ctx context.Context, fields bson.D) error {
	filter := c.ifOurs(c.id(kindCheckpoint))
	update := bson.D{{Key: "$set", Value: fields}, {Key: "$inc", Value: doc("writes", int64(1))}}
	result, err := c.own().UpdateOne(ctx, append(filter, bson.E{Key: "writes", Value: c.saves.Load()}), update)
	if err != nil || result.MatchedCount > 0 {
		return err
	}
	if err := c.updateOurs(ctx, c.own(), c.id(kindCheckpoint), doc("$set", doc("epoch", c.epoch))); err != nil {
		return err
	}
	return c.woundBack()
}

// checkLanes fails if the target has lost a commit made since the last checkpoint, which the next would count as written.
func (c *claim) checkLanes(ctx context.Context) error {
	var behind []bson.D
	for lane := range c.proofs {
		if proofs := c.proofs[lane].Load(); c.vouched[lane].Swap(proofs) < proofs {
			behind = append(behind, append(c.ifOurs(c.fenceID(lane)), bson.E{Key: "writes", Value: doc("$lt", proofs)}))
		}
	}
	if len(behind) == 0 {
		return nil
	}
	for _, err := range c.documents(ctx, c.database, c.find(ownCollection, bson.E{Key: "filter", Value: doc("$or", behind)})) {
		return cmp.Or(err, c.woundBack())
	}
	return nil
}

// sweep removes the parts of earlier states, and never those of a later owner.
func (c *claim) sweep(ctx context.Context, current []string) error {
	if c.partless.Load() {
		return nil
	}
	_, err := c.ownUnreplicated().DeleteMany(ctx, bson.D{
		{Key: "_id.pipeline", Value: c.pipeline},
		{Key: "_id.kind", Value: kindState},
		{Key: "_id.part", Value: doc("$nin", current)},
		{Key: "epoch", Value: doc("$lte", c.epoch)},
	})
	c.partless.Store(err == nil && len(current) == 0)
	return err
}
