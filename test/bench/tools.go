package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/towline-db/towline/test/testdb/local"
)

// againstExport sets towline copy against mongoexport piped into COPY.
func againstExport(ctx context.Context, r *rig, w workload) ([]figure, error) {
	from, err := r.source(ctx, w)
	if err != nil {
		return nil, err
	}
	ours := r.loader(from, postgres, direct)
	theirs := &side{name: "mongoexport into COPY", once: func(ctx context.Context, _ bool) (run, error) { return exportIntoCopy(ctx, r, from) }}
	return []figure{
		{"MongoDB to PostgreSQL, " + w.label, speed, ours, theirs, atLeast(5)},
		{"Own CPU, " + w.label, ownCPU, ours, theirs, atMost(0.1)},
	}, r.alternate(ctx, nil, ours, theirs)
}

// exportIntoCopy loads a jsonb column. Its table has no key, which favours it. The client's CPU is mongoexport's alone.
func exportIntoCopy(ctx context.Context, r *rig, from source) (run, error) {
	mongoexport, err := local.MongoTools.Program(ctx, "mongoexport")
	if err != nil {
		return run{}, err
	}
	to, err := r.target(ctx, postgres)
	if err != nil {
		return run{}, err
	}
	if err := execAll(ctx, to.sql, "CREATE TABLE exported (document jsonb)"); err != nil {
		return run{}, err
	}
	conn, err := pgx.Connect(ctx, to.url)
	if err != nil {
		return run{}, err
	}
	defer conn.Close(ctx)
	export := exec.CommandContext(ctx, mongoexport, "--quiet", "--uri", from.url, "--collection", from.table)
	export.Stderr = os.Stderr
	lines, err := export.StdoutPipe()
	if err != nil {
		return run{}, err
	}
	measured, err := r.timed(ctx, from.rows, func() error {
		if err := export.Start(); err != nil {
			return err
		}
		// JSON never holds these two bytes, so each line arrives as it is.
		_, err := conn.PgConn().CopyFrom(ctx, lines, `COPY exported FROM STDIN (FORMAT csv, QUOTE e'\x01', DELIMITER e'\x02')`)
		_ = lines.Close() // ends mongoexport if COPY failed
		return errors.Join(err, export.Wait())
	})
	if err != nil {
		return run{}, err
	}
	measured.client = export.ProcessState.UserTime() + export.ProcessState.SystemTime()
	return measured, errors.Join(to.expect(ctx, "exported", from.rows), to.drop())
}

// tunedRestore was the fastest among 2 to 8 workers and batches of 1,000 and 10,000.
var tunedRestore = []string{"--numInsertionWorkersPerCollection=4", "--batchSize=10000", "--bypassDocumentValidation"}

// againstRestore sets towline copy against mongodump piped into mongorestore.
func againstRestore(ctx context.Context, r *rig, w workload) ([]figure, error) {
	from, err := r.source(ctx, w)
	if err != nil {
		return nil, err
	}
	restorer := func(name string, flags ...string) *side {
		return &side{name: name, once: func(ctx context.Context, _ bool) (run, error) { return dumpIntoRestore(ctx, r, from, flags) }}
	}
	ours, stock, tuned := r.loader(from, mongoDB, direct), restorer("mongorestore"), restorer("mongorestore, tuned", tunedRestore...)
	work := "MongoDB to MongoDB, " + w.label
	return []figure{{work, speed, ours, stock, atLeast(2)}, {work, speed, ours, tuned, atLeast(1)}}, r.alternate(ctx, nil, stock, ours, tuned)
}

func dumpIntoRestore(ctx context.Context, r *rig, from source, flags []string) (run, error) {
	mongodump, err := local.MongoTools.Program(ctx, "mongodump")
	if err != nil {
		return run{}, err
	}
	to, err := r.target(ctx, mongoDB)
	if err != nil {
		return run{}, err
	}
	flags = append([]string{"--uri", local.WithDatabase(to.url, ""), "--archive", "--nsFrom", from.mongo.Name() + ".*", "--nsTo", to.mongo.Name() + ".*"}, flags...)
	measured, err := r.timed(ctx, from.rows, func() error {
		return runAll(exec.CommandContext(ctx, mongodump, "--uri", from.url, "--archive"),
			exec.CommandContext(ctx, filepath.Join(filepath.Dir(mongodump), "mongorestore"), flags...))
	})
	return measured, errors.Join(err, to.expect(ctx, from.table, from.rows), to.drop())
}

// runAll runs programs, each piped into the next. An error holds their logs.
func runAll(programs ...*exec.Cmd) error {
	logs := make([]bytes.Buffer, len(programs))
	var pipes []*os.File
	var errs []error
	for i, program := range programs {
		if i+1 < len(programs) {
			read, write, err := os.Pipe()
			program.Stdout, programs[i+1].Stdin, pipes, errs = write, read, append(pipes, read, write), append(errs, err)
		}
		program.Stderr = &logs[i]
		errs = append(errs, program.Start())
	}
	for _, end := range pipes { // so that each program ends once its neighbour has
		errs = append(errs, end.Close())
	}
	for i, program := range programs {
		if err := program.Wait(); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w\n%s", filepath.Base(program.Path), err, &logs[i]))
		}
	}
	return errors.Join(errs...)
}
