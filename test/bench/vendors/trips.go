package vendors

import (
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-db/towline/test/couchbase"
)

// relay counts the round trips of a protocol in which the two sides take turns:
// one for each reply that follows a send by the client.
type relay struct{ trips atomic.Int64 }

func (r *relay) count() int { return int(r.trips.Load()) }

// start returns the URL that leads to the server's through r.
func (r *relay) start(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := u.Host
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.carry(client, server)
		}
	}()
	u.Host = listener.Addr().String()
	return u.String(), nil
}

// carry passes bytes both ways until either side ends. The client hears of any failure by that.
func (r *relay) carry(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	var asked atomic.Bool
	go func() {
		defer server.Close()
		_, _ = io.Copy(noticing{server, func() { asked.Store(true) }}, client)
	}()
	_, _ = io.Copy(noticing{client, func() {
		if asked.Swap(false) {
			r.trips.Add(1)
		}
	}}, server)
}

// noticing calls notice before each write.
type noticing struct {
	to     io.Writer
	notice func()
}

func (n noticing) Write(p []byte) (int, error) {
	n.notice()
	return n.to.Write(p)
}

// lull is how long a client must send nothing to count as waiting.
const lull = 15 * time.Millisecond

// waves counts the round trips of a protocol with many requests in flight. It holds
// back every write until the client can send no more without an answer, and then
// lets them all go. A distant client would wait one round trip for each such wave.
// A client that is starved of CPU seems to wait more often.
type waves struct {
	mu      sync.Mutex
	passed  int
	held    chan struct{}
	waiting *time.Timer
}

func (w *waves) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.passed
}

func (w *waves) hold(r couchbase.Request) couchbase.Fault {
	if !r.IsWrite() {
		return couchbase.Fault{}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held == nil {
		w.held, w.waiting = make(chan struct{}), time.AfterFunc(lull, w.release)
	} else if w.waiting.Stop() {
		w.waiting.Reset(lull)
	}
	return couchbase.Fault{Until: w.held}
}

func (w *waves) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.held)
	w.held, w.passed = nil, w.passed+1
}
