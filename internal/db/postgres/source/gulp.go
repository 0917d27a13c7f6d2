package source

import (
	"bufio"
	"context"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	gulpBytes = 256 << 10
	sipBytes  = 16 << 10 // after a read of so much, more may be waiting to be sent
	gulpPause = 10 * time.Millisecond
	// A flood is about floodBytes in twice floodTime: some 5,000 small transactions a second. Fewer never wait.
	floodBytes, floodTime = 64 << 10, 20 * time.Millisecond
)

// gulper reads a flood of small messages in gulps. The server sends
// each by itself, and waking for each would cost both ends more than decoding it does.
type gulper struct {
	from   io.Reader
	sipped bool
	since  time.Time
	bytes  int // read since then, and half of those before
}

// gulping reads TCP connections through a gulper, beneath any TLS, which would give a record at
// a time. A Unix socket holds too few messages to be left unread.
func gulping(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil || network == "unix" {
			return conn, err
		}
		return bufferedConn{conn, bufio.NewReaderSize(&gulper{from: conn}, gulpBytes)}, nil
	}
}

type bufferedConn struct {
	net.Conn
	buffer *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.buffer.Read(p) }

func (g *gulper) Read(p []byte) (int, error) {
	if quiet := time.Since(g.since); quiet > 2*floodTime {
		g.since, g.bytes = time.Now(), 0
	} else if quiet > floodTime {
		g.since, g.bytes = time.Now(), g.bytes/2
	}
	if g.sipped && g.bytes > floodBytes {
		time.Sleep(gulpPause)
	}
	n, err := g.from.Read(p)
	g.sipped, g.bytes = n < sipBytes, g.bytes+n
	return n, err
}
