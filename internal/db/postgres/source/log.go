package source

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/towline-db/towline/internal/model"
)

// logReader turns pgoutput's messages into parts.
type logReader struct {
	*stream
	decoder
	roots    map[uint32]*shape  // by the OID of each leaf
	layouts  map[uint32]*layout // likewise; nil for a table that is not followed
	at       pglogrepl.LSN      // between transactions
	inside   bool
	eventful bool // the transaction has had an event
	open     part
	row      rowMessage
	// replaced are the tables that have had a Replace in this transaction.
	replaced []*shape
}

func newLogReader(st *stream) *logReader {
	r := &logReader{stream: st, at: st.from, roots: map[uint32]*shape{}, layouts: map[uint32]*layout{}}
	for _, t := range st.tables {
		for _, l := range t.Leaves {
			r.roots[l.OID] = t
		}
	}
	return r
}

// read returns only with a failure.
func (r *logReader) read(ctx context.Context) error {
	for {
		// Reports are sent meanwhile, which the connection's own methods do not allow.
		message, err := r.pg.Frontend().Receive()
		switch m := message.(type) {
		case *pgproto3.CopyData:
			if err := r.receive(ctx, m.Data); err != nil {
				return err
			}
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete: // the server is shutting down
			err = io.EOF
		}
		if err != nil {
			return r.explain(ctx, err)
		}
	}
}

func (r *logReader) receive(ctx context.Context, data []byte) error {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		alive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil || r.inside || alive.ServerWALEnd <= r.at {
			return err
		}
		r.at = alive.ServerWALEnd // every commit before it has been sent
		return r.put(ctx, part{end: r.at})
	}
	record, err := pglogrepl.ParseXLogData(data[min(1, len(data)):])
	if err != nil {
		return err
	}
	before := len(r.open.events)
	if err := r.handle(ctx, record); err != nil {
		return err
	}
	for i := before; r.Tail && i < len(r.open.events); i++ {
		r.open.events[i].Position = formatPosition(max(record.WALStart, r.open.end), r.suffix)
	}
	if r.open.end == 0 && r.open.size < model.PageBytes {
		return nil
	}
	full := r.open
	r.open = part{xid: full.xid}
	return r.put(ctx, full)
}

func (r *logReader) handle(ctx context.Context, record pglogrepl.XLogData) (err error) {
	var message pglogrepl.Message
	op, isRow := rowOp(record.WALData)
	if isRow {
		err = r.row.parse(op, record.WALData[1:])
	} else {
		message, err = pglogrepl.Parse(record.WALData)
	}
	if err != nil {
		return fmt.Errorf("the message at %s: %w", record.WALStart, err)
	}
	if isRow {
		return r.change(r.row.relation, op, r.row.before, r.row.after)
	}
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		r.inside, r.open.xid, r.replaced = true, m.Xid, nil
	case *pglogrepl.CommitMessage:
		if r.Tail && r.eventful {
			r.add(model.Event{Op: model.Commit})
		}
		r.inside, r.eventful, r.at, r.open.end = false, false, m.TransactionEndLSN, m.TransactionEndLSN
	case *pglogrepl.RelationMessage:
		return r.learn(ctx, m)
	case *pglogrepl.TruncateMessage:
		r.truncate(m.RelationIDs)
	}
	return nil
}

func (r *logReader) add(event model.Event) {
	r.open.events, r.eventful = append(r.open.events, event), true
	r.open.size += event.Row.Size() + event.Old.Size()
}

// learn notes how a table's rows are logged from here on. If that is not as
// expected, either the table has changed or the log is behind.
func (r *logReader) learn(ctx context.Context, m *pglogrepl.RelationMessage) error {
	var l *layout
	if t := r.roots[m.RelationID]; t != nil {
		l = newLayout(t, m)
	}
	_, seen := r.layouts[m.RelationID]
	if r.layouts[m.RelationID] = l; l == nil && seen || l != nil && l.expected && l.hasOld {
		return nil
	}
	if err := r.source.awaitVisible(ctx, new(snapshot), []uint32{r.open.xid}); err != nil {
		return err
	}
	if err := r.source.checkUnchanged(ctx); err != nil || l == nil || l.hasOld || r.Tail {
		return err
	}
	changes, err := r.source.identityChanges(ctx, []*shape{l.shape})
	if err != nil {
		return err
	}
	return refuseIdentities(changes)
}

func (r *logReader) change(oid uint32, op model.Op, before, after []cell) error {
	l := r.layouts[oid]
	if l == nil {
		return nil
	}
	if !r.Tail && (!l.hasKey || op != model.Insert && !l.hasOld) { // the log does not say which rows
		r.replace(l.shape)
		return nil
	}
	event, err := l.event(&r.decoder, op, before, after)
	if err != nil {
		return err
	}
	if event.Old != nil && !r.Tail && !slices.ContainsFunc(l.followed, func(i int) bool { return event.Old[i] != event.Row[i] }) {
		event.Old = nil
	}
	r.add(event)
	return nil
}

func (r *logReader) replace(t *shape) {
	if !slices.Contains(r.replaced, t) {
		r.replaced = append(r.replaced, t)
		r.add(model.Event{Table: t.asked, Op: model.Replace})
	}
}

// truncate empties the tables that lost all their leaves. The log does not say which rows the others lost.
func (r *logReader) truncate(leaves []uint32) {
	emptied := map[*shape]int{}
	for _, oid := range leaves {
		emptied[r.roots[oid]]++
	}
	for _, t := range r.tables {
		switch emptied[t] {
		case 0:
		case len(t.Leaves):
			r.add(model.Event{Table: t.asked, Op: model.Truncate})
		default:
			r.replace(t)
		}
	}
}
