package main

import "context"

// timeVerify sets towline verify against the load of the same data.
func timeVerify(ctx context.Context, r *rig) ([]figure, error) {
	from, err := r.source(ctx, ascending)
	if err != nil {
		return nil, err
	}
	to, err := r.target(ctx, postgres)
	if err != nil {
		return nil, err
	}
	if _, err := r.call(ctx, "copy", from.url, to.url); err != nil {
		return nil, err
	}
	load := r.loader(from, postgres, direct)
	load.name = "the load"
	comparison := &side{name: "towline verify", once: func(ctx context.Context, _ bool) (run, error) {
		return r.timedCall(ctx, from.rows, "verify", from.url, to.url)
	}}
	return []figure{{"Verify, time", duration, comparison, load, atMost(1.5)}}, r.alternate(ctx, nil, comparison, load)
}
