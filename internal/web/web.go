// Package web serves a process's metrics, health checks and status page. All of it is read-only.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/towline-db/towline/internal/monitor"
	"github.com/towline-db/towline/internal/status"
)

//go:embed page
var page embed.FS

const (
	sampleEvery = time.Second
	maxPoints   = 600
	patience    = 10 * time.Second
	policy      = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// point is a moment in the plots.
type point struct {
	Seconds float64  `json:"t"` // since the server began
	Loaded  float64  `json:"loaded"`
	Changes float64  `json:"changes"`
	Lag     *float64 `json:"lag"`
}

// server answers from the latest sample, so that no number of requests can slow the pipeline.
type server struct {
	pipeline string
	monitor  *monitor.Monitor
	began    time.Time

	mu        sync.Mutex
	report    monitor.Report
	verify    *monitor.Verify
	sampledAt time.Time
	points    []point
}

// Serve answers on listener until stop is called. On loopback it answers to names as well as to localhost.
func Serve(listener net.Listener, pipeline string, m *monitor.Monitor, names ...string) (stop func()) {
	s := &server{pipeline: pipeline, monitor: m, began: time.Now()}
	s.sample()
	web := &http.Server{Handler: guardHost(listener.Addr(), names, s.handler()), ReadTimeout: patience, WriteTimeout: 3 * patience, IdleTimeout: 12 * patience}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = web.Serve(listener) }) // it ends only when closed
	running.Go(func() {
		for tick := time.Tick(sampleEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				s.sample()
			}
		}
	})
	return func() {
		cancel()
		_ = web.Close()
		running.Wait()
	}
}

func (s *server) sample() {
	report, verify := s.monitor.Report(), s.monitor.Verify()
	now := status.Of(s.pipeline, report, 0, verify)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report, s.verify, s.sampledAt = report, verify, time.Now()
	s.points = append(s.points[max(0, len(s.points)+1-maxPoints):],
		point{time.Since(s.began).Round(time.Millisecond).Seconds(), now.Rates.Loaded, now.Rates.Changes(), now.Lag})
}

// latest counts the sample's age, since what blocks the pipeline, such as a log that nobody reads, may block sampling too.
func (s *server) latest() (status.Status, []point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return status.Of(s.pipeline, s.report, time.Since(s.sampledAt), s.verify), s.points
}

func (s *server) handler() http.Handler {
	files, _ := fs.Sub(page, "page") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.HandleFunc("GET /status.json", s.view)
	mux.Handle("GET /metrics", s.metrics())
	mux.Handle("GET /healthz", s.check(isAlive))
	mux.Handle("GET /readyz", s.check(isReady))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// isAlive fails only for a stall that a restart might end. One would not bring back a server or
// capture, and would only begin a slow start again.
func isAlive(now status.Status) bool {
	reader, own := now.Processes[0], now.Processes[len(now.Processes)-1]
	awaitsCapture := len(now.Processes) > 1 && (reader.Health == status.Stalled || reader.Health == status.Dead)
	return own.Health != status.Stalled || own.Phase == monitor.Reconnecting || own.Phase == monitor.Starting || awaitsCapture
}

func isReady(now status.Status) bool {
	return now.Healthy && now.Processes[len(now.Processes)-1].Phase == monitor.Following
}

func (s *server) check(passes func(status.Status) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		now, _ := s.latest()
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if !passes(now) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = fmt.Fprintf(w, "%s: %s\n", now.Health, now.Reason) // the client has gone
	}
}

// view is what the page shows. It leaves out causes, since an error may name a row.
func (s *server) view(w http.ResponseWriter, _ *http.Request) {
	now, points := s.latest()
	now.Processes = slices.Clone(now.Processes)
	for i := range now.Processes {
		now.Processes[i].Cause, now.Processes[i].Tables = "", nil
	}
	listed := monitor.Report{Tables: now.Tables}.Trimmed()
	now.Tables, now.Unlisted = listed.Tables, listed.Unlisted
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(struct { // the client has gone
		status.Status
		Facts  []status.Fact `json:"facts"`
		Points []point       `json:"points"`
	}{now, now.Facts(), points})
}
