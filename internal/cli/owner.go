package cli

import (
	"context"

	"github.com/towline-db/towline/internal/engine"
	"github.com/towline-db/towline/internal/model"
	"github.com/towline-db/towline/internal/request"
)

// withOwner gives use the running pipeline. If there is none it gives nil, or
// else, where one is needed, runs the pipeline meanwhile.
func withOwner(ctx context.Context, p *engine.Pipeline, sink model.Sink, needed bool, use func(context.Context, request.Owner) error) error {
	var capture model.Sink
	if p.Config.Trail != "" {
		var err error
		if capture, err = OpenTrailSink(p.Config.Trail, nil); err != nil {
			return err
		}
		defer func() { _ = capture.Close() }()
	}
	guarded := func(ctx context.Context, owner request.Owner) error {
		if halves, ok := owner.(request.Halves); ok {
			halves.Trail = capture
			owner = halves
		}
		return use(ctx, owner)
	}
	if needed {
		return p.WithOwner(ctx, sink, capture, guarded)
	}
	owner, err := p.Owner(ctx, sink, capture)
	if err != nil {
		return err
	}
	return guarded(ctx, owner)
}
