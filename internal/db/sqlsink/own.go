package sqlsink

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/towline-db/towline/internal/model"
)

// The tables that the core keeps in a target.
const (
	// PipelinesTable has a row for each pipeline: its checkpoint and heartbeat.
	PipelinesTable = model.OwnPrefix + "_pipelines"
	// FencesTable has a row for each lane, which every commit writes.
	FencesTable = model.OwnPrefix + "_fences"
	// MessagesTable is the model.Mailbox.
	MessagesTable = model.OwnPrefix + "_messages"
)

const (
	formatVersion = 1   // of these tables
	maxPipeline   = 200 // characters in a pipeline's name
)

func ownTables() []*model.Table {
	pipeline := model.Column{Name: "pipeline", Type: model.TypeText, Length: maxPipeline, NotNull: true}
	number := func(name string) model.Column { return model.Column{Name: name, Type: model.TypeBigint, NotNull: true} }
	return []*model.Table{
		{Name: FencesTable, Key: []int{0, 1}, Columns: []model.Column{pipeline, number("lane"), number("epoch"), number("commits")}},
		{Name: MessagesTable, Key: []int{0, 1}, Columns: []model.Column{
			pipeline, {Name: "name", Type: model.TypeText, Length: maxPipeline, NotNull: true}, {Name: "body", Type: model.TypeText},
		}},
		{Name: PipelinesTable, Key: []int{0}, Columns: []model.Column{
			pipeline, number("format"), number("epoch"),
			number("holder"), // the connection whose heartbeat this is
			number("heartbeat"),
			{Name: "position", Type: model.TypeBytes},
			{Name: "state", Type: model.TypeText},
		}},
	}
}

// ownSQL is the statements on the core's tables, in one dialect.
type ownSQL struct {
	formats, checkpoints, checkpoint, owner, lanes   string
	addPipeline, raiseEpoch, clearFences             string
	beat, savePosition, saveCheckpoint, writeFence   string
	messageNames, message, addMessage, removeMessage string
	addFences                                        func(pipeline, epoch model.Value, lanes int) Statement
}

func newOwnSQL(d Dialect) ownSQL {
	// In a template, [x] is a column, and ? the next argument.
	token := regexp.MustCompile(`\[\w+\]|\?|PIPELINES|FENCES|MESSAGES|NOW`)
	sql := func(template string) string {
		params := 0
		return token.ReplaceAllStringFunc(template, func(word string) string {
			switch word {
			case "PIPELINES":
				return d.Qualify(PipelinesTable)
			case "FENCES":
				return d.Qualify(FencesTable)
			case "MESSAGES":
				return d.Qualify(MessagesTable)
			case "NOW":
				return d.Now()
			case "?":
				params++
				return d.Param(params)
			}
			return d.Quote(strings.Trim(word, "[]"))
		})
	}
	return ownSQL{
		formats:        sql(`SELECT [pipeline], [format] FROM PIPELINES`),
		checkpoints:    sql(`SELECT [position], [state], [pipeline], [format] FROM PIPELINES`),
		checkpoint:     sql(`SELECT [position], [state] FROM PIPELINES WHERE [pipeline] = ?`),
		owner:          sql(`SELECT [epoch], [holder], NOW - [heartbeat] FROM PIPELINES WHERE [pipeline] = ?`),
		lanes:          sql(`SELECT [epoch], [lane] FROM FENCES WHERE [pipeline] = ?`),
		addPipeline:    sql(`INSERT INTO PIPELINES ([pipeline], [format], [epoch], [holder], [heartbeat]) VALUES (?, ?, 0, 0, 0)`),
		raiseEpoch:     sql(`UPDATE PIPELINES SET [epoch] = ?, [holder] = ?, [heartbeat] = NOW WHERE [pipeline] = ? AND [epoch] = ?`),
		clearFences:    sql(`DELETE FROM FENCES WHERE [pipeline] = ?`),
		beat:           sql(`UPDATE PIPELINES SET [heartbeat] = NOW WHERE [pipeline] = ? AND [epoch] = ?`),
		savePosition:   sql(`UPDATE PIPELINES SET [position] = ? WHERE [pipeline] = ? AND [epoch] = ?`),
		saveCheckpoint: sql(`UPDATE PIPELINES SET [position] = ?, [state] = ? WHERE [pipeline] = ? AND [epoch] = ?`),
		writeFence:     sql(`UPDATE FENCES SET [commits] = [commits] + 1 WHERE [pipeline] = ? AND [lane] = ? AND [epoch] = ? AND [commits] >= ?`),
		messageNames:   sql(`SELECT [name] FROM MESSAGES WHERE [pipeline] = ?`),
		message:        sql(`SELECT [body] FROM MESSAGES WHERE [pipeline] = ? AND [name] = ?`),
		addMessage:     sql(`INSERT INTO MESSAGES ([pipeline], [name], [body]) VALUES (?, ?, ?)`),
		removeMessage:  sql(`DELETE FROM MESSAGES WHERE [pipeline] = ? AND [name] = ?`),
		addFences: func(pipeline, epoch model.Value, lanes int) Statement {
			add := Bind(sql(`INSERT INTO FENCES ([pipeline], [lane], [epoch], [commits]) VALUES (?, ?, ?, 0)` + strings.Repeat(`, (?, ?, ?, 0)`, lanes-1)))
			for lane := range int64(lanes) {
				add.Args = append(add.Args, pipeline, model.IntValue(lane), epoch)
			}
			return add
		},
	}
}

// Bind returns sql with its arguments.
func Bind(sql string, args ...model.Value) Statement { return Statement{SQL: sql, Args: args} }

// QueryAll returns every row of a query with a small result.
func QueryAll(ctx context.Context, c Querier, query Statement, types ...model.Type) ([]model.Row, error) {
	var rows []model.Row
	for row, err := range c.Query(ctx, query, types...) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// createOwnTables tolerates another pipeline creating them at the same moment.
func (s *Sink) createOwnTables(ctx context.Context, c Conn, hasPipelines bool) error {
	tables := ownTables()
	creates := make([]Statement, len(tables))
	for i, t := range tables {
		definition, err := s.dialect.Define(t)
		if err != nil {
			return err
		}
		creates[i] = Bind(definition.Create)
	}
	if !hasPipelines { // most likely it has none of them
		if _, err := c.Exec(ctx, creates...); err == nil {
			tables = nil
			s.sawPipelines.Store(true)
		}
	}
	for i, t := range tables {
		if t.Name == PipelinesTable && hasPipelines {
			continue
		}
		if catalog, err := c.Inspect(ctx, t.Name); err != nil {
			return err
		} else if catalog != nil {
			continue
		}
		if _, err := c.Exec(ctx, creates[i]); err != nil {
			if catalog, _ := c.Inspect(ctx, t.Name); catalog == nil {
				return fmt.Errorf("create table %s: %w", t.Name, err)
			}
		}
	}
	s.hasMessages.Store(true)
	return nil
}

// hasPipelines reports whether the pipelines table exists, and refuses one that
// a later version has written.
func (s *Sink) hasPipelines(ctx context.Context, c Conn) (bool, error) {
	return s.readPipelines(ctx, c, func() error { return s.checkFormats(ctx, c) })
}

// readPipelines calls read, which checks the formats, if the pipelines table exists.
func (s *Sink) readPipelines(ctx context.Context, c Conn, read func() error) (bool, error) {
	if s.sawPipelines.Load() {
		if err := read(); err == nil || !c.Reusable() {
			return err == nil, err
		}
	}
	catalog, err := c.Inspect(ctx, PipelinesTable)
	if catalog == nil || err != nil {
		return false, err
	}
	if catalog.Conflict != nil {
		return false, fmt.Errorf("target table %s: %w", PipelinesTable, catalog.Conflict)
	}
	err = read()
	s.sawPipelines.Store(err == nil)
	return err == nil, err
}

func (s *Sink) checkFormats(ctx context.Context, c Conn) error {
	rows, err := QueryAll(ctx, c, Bind(s.own.formats), model.TypeText, model.TypeBigint)
	if err != nil {
		return fmt.Errorf("read %s: %w", PipelinesTable, err)
	}
	for _, row := range rows {
		if err := checkFormat(row[0], row[1]); err != nil {
			return err
		}
	}
	return nil
}

func checkFormat(pipeline, format model.Value) error {
	if format.Int() > formatVersion {
		return fmt.Errorf("pipeline %s is saved in format %d, and this towline reads only up to %d: upgrade towline",
			pipeline.Data(), format.Int(), formatVersion)
	}
	return nil
}

// Checkpoints implements model.Sink.
func (s *Sink) Checkpoints(ctx context.Context) (map[string]model.Checkpoint, error) {
	checkpoints := map[string]model.Checkpoint{}
	err := s.read(ctx, func(c Conn) error {
		_, err := s.readPipelines(ctx, c, func() error {
			rows, err := QueryAll(ctx, c, Bind(s.own.checkpoints), model.TypeBytes, model.TypeText, model.TypeText, model.TypeBigint)
			if err != nil && c.Reusable() { // a later format may have other columns
				return cmp.Or(s.checkFormats(ctx, c), err)
			}
			for _, row := range rows {
				checkpoints[row[2].Data()], err = checkpointOf(row), cmp.Or(err, checkFormat(row[2], row[3]))
			}
			return err
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return checkpoints, nil
}

// checkpointOf reads a row that starts with a position and a state.
func checkpointOf(row model.Row) model.Checkpoint {
	return model.Checkpoint{
		Position: append(model.Position(nil), row[0].Data()...),
		State:    append([]byte(nil), row[1].Data()...),
	}
}

// owner is what a pipeline's row says of its last claim. It is zero if there is no row.
type owner struct {
	exists        bool
	epoch, holder int64
	silentMillis  int64 // since the last heartbeat, by the server's clock
}

func (s *Sink) readOwner(ctx context.Context, c Conn, pipeline string) (owner, error) {
	rows, err := QueryAll(ctx, c, Bind(s.own.owner, model.TextValue(pipeline)), model.TypeBigint, model.TypeBigint, model.TypeBigint)
	if len(rows) == 0 {
		return owner{}, err
	}
	return owner{exists: true, epoch: rows[0][0].Int(), holder: rows[0][1].Int(), silentMillis: rows[0][2].Int()}, nil
}
