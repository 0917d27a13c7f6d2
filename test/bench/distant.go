package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/towline-db/towline/test/testdb/local"
)

const roundTrip = 20 * time.Millisecond

// proxied routes through a proxy that adds delay to each round trip. The baseline has one too, with no
// delay, since a network would not take a share of the processors.
func (r *rig) proxied(delay time.Duration) route {
	return func(url string) (string, error) {
		prefix, _, _ := local.SplitURL(url)
		host := prefix[strings.LastIndexAny(prefix, "/@")+1:]
		proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), host, "127.0.0.1:0", host)
		if err := proxy.Start(); err != nil {
			return "", err
		}
		r.passing.add(func() error {
			proxy.Stop()
			return nil
		})
		for _, way := range []string{"upstream", "downstream"} {
			toxic := fmt.Sprintf(`{"type": "latency", "stream": %q, "attributes": {"latency": %d}}`, way, delay.Milliseconds()/2)
			if _, err := proxy.Toxics.AddToxicJson(strings.NewReader(toxic)); err != nil {
				return "", err
			}
		}
		// Otherwise MongoDB's driver would learn the member's own address.
		return strings.NewReplacer(host, proxy.Listen, "replicaSet=rs0", "directConnection=true").Replace(url), nil
	}
}

func distantFigure(work string, far, near *side) figure {
	near.name = "no delay"
	return figure{work + ", 20 ms away", speed, far, near, atLeast(0.7)}
}

// distantLoad sets a copy between servers that are a network away against the same with no delay.
func distantLoad(ctx context.Context, r *rig, w workload) (figures []figure, err error) {
	from, err := r.source(ctx, w)
	if err != nil {
		return nil, err
	}
	for _, k := range []kind{postgres, mongoDB, mySQL} {
		far, near := r.loader(from, k, r.proxied(roundTrip)), r.loader(from, k, r.proxied(0))
		figures = append(figures, distantFigure(fmt.Sprintf("Load into %s, %s", k.name, w.label), far, near))
		if err := r.alternate(ctx, nil, far, near); err != nil {
			return nil, err
		}
	}
	return figures, nil
}

// distantStart times the round trips that a run makes however little there is to do.
func distantStart(ctx context.Context, r *rig) (figures []figure, err error) {
	from, err := r.newSource(ctx, table, leastRows, &r.passing)
	if err != nil {
		return nil, err
	}
	for _, k := range []kind{postgres, mongoDB, mySQL} {
		far := r.loader(from, k, r.proxied(roundTrip))
		figures = append(figures, figure{work: fmt.Sprintf("%d rows into %s, 20 ms away", from.rows, k.name), measure: duration, towline: far})
		if err := r.alternate(ctx, nil, far); err != nil {
			return nil, err
		}
	}
	return figures, nil
}

// distantLongLoad is distantLoad for so many rows that the start counts for little.
func distantLongLoad(ctx context.Context, r *rig) ([]figure, error) {
	from, err := r.newSource(ctx, table, 10*r.rows, &r.passing)
	if err != nil {
		return nil, err
	}
	far, near := r.loader(from, postgres, r.proxied(roundTrip)), r.loader(from, postgres, r.proxied(0))
	return []figure{distantFigure("Ten times the rows into PostgreSQL, "+table.label, far, near)}, r.alternate(ctx, nil, far, near)
}

func distantBacklog(ctx context.Context, r *rig) ([]figure, error) {
	return distantCatchUp(ctx, r, ascending, "MongoDB", []kind{postgres, mongoDB, mySQL}, func(past *history) error {
		return past.changeReadings(ctx, ascending.key, r.changes())
	})
}

func distantTransactions(ctx context.Context, r *rig) ([]figure, error) {
	return distantCatchUp(ctx, r, table, "PostgreSQL", []kind{postgres}, func(past *history) error {
		_, err := past.changeOrders(ctx, r.changes())
		return err
	})
}

// distantCatchUp is distantLoad for the backlog that change makes.
func distantCatchUp(ctx context.Context, r *rig, w workload, origin string, kinds []kind, change func(*history) error) (figures []figure, err error) {
	from, err := r.newSource(ctx, w, r.rows, &r.passing)
	if err != nil {
		return nil, err
	}
	var sides []*side
	for _, k := range kinds {
		far, err1 := r.follower(ctx, &from, k, r.proxied(roundTrip), r.changes())
		near, err2 := r.follower(ctx, &from, k, r.proxied(0), r.changes())
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		figures, sides = append(figures, distantFigure(origin+" backlog into "+k.name, far, near)), append(sides, far, near)
	}
	past := newHistory(&from)
	return figures, r.alternate(ctx, func() error { return change(past) }, sides...)
}
