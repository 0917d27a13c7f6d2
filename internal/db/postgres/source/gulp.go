package source

import (
	"bufio"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	gulpBytes = 256 << 10
	gulpPause = 10 * time.Millisecond
	// A flood is about floodBytes in twice floodTime: some 5,000 small transactions a second. Fewer never wait.
	floodBytes, floodTime = 64 << 10, 20 * time.Millisecond
)

// gulper reads a flood of small messages in gulps. The server sends
// each by itself, and waking for each would cost both ends more than decoding it does.
type gulper struct {
	from    io.Reader
	drained bool
	since   time.Time
	bytes   int // read since then, and half of those before
}

func gulpingFrontend(r io.Reader, w io.Writer) *pgproto3.Frontend {
	return pgproto3.NewFrontend(bufio.NewReaderSize(&gulper{from: r}, gulpBytes), w)
}

func (g *gulper) Read(p []byte) (int, error) {
	if quiet := time.Since(g.since); quiet > 2*floodTime {
		g.since, g.bytes = time.Now(), 0
	} else if quiet > floodTime {
		g.since, g.bytes = time.Now(), g.bytes/2
	}
	if g.drained && g.bytes > floodBytes {
		time.Sleep(gulpPause)
	}
	n, err := g.from.Read(p)
	g.drained, g.bytes = n < len(p), g.bytes+n
	return n, err
}
