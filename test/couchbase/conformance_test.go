package couchbase

import (
	"testing"
	"time"

	sink "github.com/towline-db/towline/internal/db/couchbase"
	"github.com/towline-db/towline/test/conformance"
)

const leaseTerm = 10 * time.Second

var target = conformance.Target{NewURL: URL, Open: sink.OpenSink, Piecemeal: true, Lease: leaseTerm, BackUp: backUp,
	SoakSteps: 2000} // the mock searches all earlier writes at each, so its time grows with the square

func backUp(t testing.TB, url string) (restore func()) {
	const checkpoint = "_towline::pipeline::default"
	bucket, err := Open(url)
	must(t, err)
	defer bucket.Close()
	saved, err := bucket.Get("_default", checkpoint)
	must(t, err)
	return func() { Put(t, url, "_default", checkpoint, saved) }
}

func TestSink(t *testing.T) {
	t.Parallel()
	conformance.Documents(t, target)
}
