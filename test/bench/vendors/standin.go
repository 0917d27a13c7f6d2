package vendors

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/towline-db/towline/test/couchbase"
	"github.com/towline-db/towline/test/oracle/sim"
	"github.com/towline-db/towline/test/singlestore"
	"github.com/towline-db/towline/test/sqlserver"
	"github.com/towline-db/towline/test/testdb/child"
)

// The child's environment names its vendor and, for SingleStore, the database that stores its rows.
const (
	vendorVariable  = "TOWLINE_BENCH_STAND_IN"
	storageVariable = "TOWLINE_BENCH_STORAGE"
)

type vendor string

const (
	oracleVendor      vendor = "Oracle"
	sqlServerVendor   vendor = "SQL Server"
	singleStoreVendor vendor = "SingleStore"
	couchbaseVendor   vendor = "Couchbase"
)

// A question is a line on the child's input, which it answers with a number.
type question string

const (
	askTrips     question = "trips"
	askDocuments question = "documents"
)

// standIn is a child process that serves one empty database.
type standIn struct {
	url       string
	questions io.WriteCloser
	answers   *bufio.Reader
	exited    <-chan struct{}
}

func startStandIn(ctx context.Context, v vendor, environment ...string) (*standIn, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program)
	cmd.Env, cmd.Stderr = append(append(os.Environ(), environment...), vendorVariable+"="+string(v)), os.Stderr
	questions, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	s := &standIn{questions: questions, answers: bufio.NewReader(answers)}
	if s.exited, err = child.Start(cmd, syscall.SIGKILL); err != nil {
		return nil, err
	}
	if _, err := fmt.Fscanln(s.answers, &s.url); err != nil {
		s.close()
		return nil, fmt.Errorf("start the %s stand-in: %w", v, err)
	}
	return s, nil
}

func (s *standIn) ask(q question) (n int, err error) {
	if _, err = fmt.Fprintln(s.questions, q); err == nil {
		_, err = fmt.Fscanln(s.answers, &n)
	}
	if err != nil {
		return 0, fmt.Errorf("ask the stand-in for its %s: %w", q, err)
	}
	return n, nil
}

func (s *standIn) close() {
	_ = s.questions.Close() // fails only if the child has ended
	<-s.exited
}

// ServeIfAsked is the first call in main and TestMain. If this process was
// started as a stand-in, it serves until its input ends, and exits.
func ServeIfAsked() {
	v := vendor(os.Getenv(vendorVariable))
	if v == "" {
		return
	}
	url, answers, err := serve(v)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(url)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(answers[question(lines.Text())]())
	}
	os.Exit(0)
}

// serve starts a server that lasts as long as the process.
func serve(v vendor) (url string, answers map[question]func() int, err error) {
	switch v {
	case couchbaseVendor:
		server, err := couchbase.Start(couchbase.Options{})
		if err != nil {
			return "", nil, err
		}
		counter := &waves{}
		server.Intercept(counter.hold)
		return server.URL(), map[question]func() int{askTrips: counter.count, askDocuments: func() int { return server.Count(orders.Name + "::") }}, nil
	case oracleVendor:
		server, err := sim.Start(sim.Options{})
		if err != nil {
			return "", nil, err
		}
		url = server.AdminURL()
	case sqlServerVendor:
		server, err := sqlserver.Start()
		if err != nil {
			return "", nil, err
		}
		url = server.URL()
	case singleStoreVendor:
		if url, _, err = singlestore.Start(os.Getenv(storageVariable)); err != nil {
			return "", nil, err
		}
	default:
		return "", nil, fmt.Errorf("%s names no stand-in: unset it", vendorVariable)
	}
	counter := &relay{}
	url, err = counter.start(url)
	return url, map[question]func() int{askTrips: counter.count}, err
}
