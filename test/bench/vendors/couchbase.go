package vendors

import (
	"context"
	"sync/atomic"

	"github.com/couchbase/gocb/v2"
	"golang.org/x/sync/errgroup"

	sink "github.com/towline-db/towline/internal/db/couchbase"
	"github.com/towline-db/towline/internal/model"
	"github.com/towline-db/towline/test/couchbase"
)

// bareWorkers is how many writes the bare loop has in flight: half of what the driver can queue for a node.
const bareWorkers = 1024

func couchbaseTarget() target {
	return target{vendor: couchbaseVendor, open: sink.OpenSink, bare: bareCouchbase,
		start: func(ctx context.Context) (*standIn, error) { return startStandIn(ctx, couchbaseVendor) },
		count: func(_ context.Context, s *standIn) (int, error) { return s.ask(askDocuments) }}
}

// bareCouchbase writes ready documents from many goroutines, since the driver's bulk calls cannot ask for durability.
func bareCouchbase(_ context.Context, r *run) (Cost, error) {
	var pages [][]model.Row
	for _, page := range r.pages {
		writes, err := r.mapped(page)
		if err != nil {
			return Cost{}, err
		}
		pages = append(pages, writes[0].Puts)
	}
	visitor, err := couchbase.Open(r.url)
	if err != nil {
		return Cost{}, err
	}
	defer visitor.Close()
	const level = gocb.DurabilityLevelMajorityAndPersistOnMaster
	collection := visitor.Collection("_default")
	write := func(key, body string) (err error) {
		if r.job == load {
			_, err = collection.Insert(key, body, &gocb.InsertOptions{DurabilityLevel: level})
		} else {
			_, err = collection.Upsert(key, body, &gocb.UpsertOptions{DurabilityLevel: level})
		}
		return err
	}
	return r.measure(func() error {
		for _, page := range pages {
			var group errgroup.Group
			var taken atomic.Int64
			for range bareWorkers {
				group.Go(func() (err error) {
					for i := taken.Add(1) - 1; int(i) < len(page) && err == nil; i = taken.Add(1) - 1 {
						err = write(page[i][model.IDColumn].Data(), page[i][model.DocumentColumn].Data())
					}
					return err
				})
			}
			err := group.Wait()
			if err == nil && r.job == changes {
				err = write("progress", `"`+position+`"`)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
