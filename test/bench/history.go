package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// A history makes changes to a source: two in five are inserts, two updates and one a delete.
// No key changes twice in one backlog, so coalescing saves no work.
type history struct {
	*source
	random *rand.Rand
	live   []int // the numbers of the rows that exist
	next   int   // the number of the next insert
}

func newHistory(s *source) *history {
	random := rand.New(rand.NewPCG(2, 0))
	return &history{source: s, random: random, live: random.Perm(s.rows), next: s.rows}
}

// plan returns the numbers of the rows that count changes are to, and takes them as made.
func (h *history) plan(count int) (inserts, updates, deletes []int) {
	h.random.Shuffle(len(h.live), reflect.Swapper(h.live))
	fifth := count / 5
	deletes, updates = slices.Clone(h.live[:fifth]), slices.Clone(h.live[fifth:3*fifth])
	for range count - 3*fifth {
		inserts, h.next = append(inserts, h.next), h.next+1
	}
	h.live = append(h.live[fifth:], inserts...)
	h.rows = len(h.live)
	return inserts, updates, deletes
}

// changeReadings makes count changes, the kinds taking turns a few hundred at a time.
func (h *history) changeReadings(ctx context.Context, key keyOrder, count int) error {
	inserts, updates, deletes := h.plan(count)
	turns := (count + writeBatch - 1) / writeBatch
	for turn := range turns {
		share := func(numbers []int) []int { return numbers[len(numbers)*turn/turns : len(numbers)*(turn+1)/turns] }
		var writes []mongo.WriteModel
		for _, n := range share(inserts) {
			writes = append(writes, mongo.NewInsertOneModel().SetDocument(newReading(key, n)))
		}
		for _, n := range share(updates) {
			writes = append(writes, mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": key(n)}).SetUpdate(revise))
		}
		for _, n := range share(deletes) {
			writes = append(writes, mongo.NewDeleteOneModel().SetFilter(bson.M{"_id": key(n)}))
		}
		if _, err := h.mongo.Collection(h.table).BulkWrite(ctx, writes); err != nil {
			return fmt.Errorf("change readings: %w", err)
		}
	}
	return nil
}

// changeOrders makes count changes, each in a transaction of its own, and returns the key of the last, an insert.
func (h *history) changeOrders(ctx context.Context, count int) (last int, err error) {
	inserts, updates, deletes := h.plan(count)
	err = execAll(ctx, h.sql, `CREATE OR REPLACE PROCEDURE change(inserts int[], updates int[], deletes int[]) LANGUAGE plpgsql AS $$
		DECLARE n int; i int := 0; BEGIN FOREACH n IN ARRAY inserts LOOP
			i := i + 1;
			SET LOCAL synchronous_commit = off;
			UPDATE orders SET store = store + 1 WHERE id = updates[i]; COMMIT;
			SET LOCAL synchronous_commit = off;
			DELETE FROM orders WHERE id = CASE WHEN i % 2 = 0 THEN deletes[i / 2] END; COMMIT;
			SET LOCAL synchronous_commit = off;
			INSERT INTO orders SELECT `+ordersRow+`; COMMIT;
		END LOOP; END $$`)
	if err == nil {
		_, err = h.sql.ExecContext(ctx, "CALL change($1, $2, $3)", inserts, updates, deletes)
	}
	return inserts[len(inserts)-1], err
}

var revise = bson.M{"$inc": bson.M{"revision": 1}}
