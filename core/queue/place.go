package queue

import (
	"encoding/binary"

	"github.com/pipeline/pipeline/core/queue/internal/merge"
	"github.com/pipeline/pipeline/core/wal"
)

// place is a point in a queue's walk through the WAL.
type place struct {
	// Position starts the first entry still needed. Offset is that of the first event still needed,
	// and in time order the one that it would be if as many had been passed in arrival order.
	wal.Mark
	epoch uint64

	byTime   bool
	progress merge.Progress // the entries that are passed
	partial  []uint64       // the first offset still needed in each entry that is passed in part
	shed     bool           // entries were dropped that Offset may not count yet
}

// cursor encodes a place. Its State is varints: the epoch, and in time order the number of partial
// entries and their offsets, followed by the merge's progress.
func (p *place) cursor() wal.Cursor {
	state := binary.AppendUvarint(nil, p.epoch)
	if p.byTime {
		state = binary.AppendUvarint(state, uint64(len(p.partial)))
		for _, offset := range p.partial {
			state = binary.AppendUvarint(state, offset)
		}
		state = append(state, p.progress.Encode()...)
	}
	return wal.Cursor{Position: p.Position, Offset: p.Offset, State: state}
}

// placeOf decodes a cursor. One that has no State gets the given epoch.
func placeOf(c wal.Cursor, epoch uint64) place {
	number := func() uint64 {
		value, n := binary.Uvarint(c.State)
		if n <= 0 {
			n = len(c.State)
		}
		c.State = c.State[n:]
		return value
	}
	p := place{Mark: wal.Mark{Position: c.Position, Offset: c.Offset}, epoch: epoch}
	if saved := number(); saved != 0 {
		p.epoch = saved
	}
	p.byTime = len(c.State) > 0
	if p.byTime {
		for n := number(); n > 0 && len(c.State) > 0; n-- {
			p.partial = append(p.partial, number())
		}
		p.progress = merge.Decode(c)
	}
	return p
}

// skipTo passes all that lies before a mark, and returns how many events that is known to be.
func (p *place) skipTo(to wal.Mark) (events int64) {
	events = max(int64(to.Offset-p.Offset), 0)
	p.Position, p.Offset, p.shed = to.Position, p.Offset+uint64(events), true
	p.progress.Raise(to.Position)
	return events
}

// follow drops the queue's pieces, and has it go on from a place in the order of its config.
func (q *Queue) follow(from place) {
	q.turn++
	q.dropPieces()
	if q.order != nil {
		q.order.close()
	}
	if q.config.ByTime {
		q.order = newTimeOrder(q, from)
	} else {
		q.order = newArrivalOrder(q, from)
	}
	q.backlog, q.epoch, q.refusal, q.readError = q.order, from.epoch, nil, nil
	q.balance()
	q.wakeUp()
}

// rewind gives back the memory of all that is not in a record, to be read again later.
func (q *Queue) rewind() { q.follow(q.order.place()) }

// cursor returns the committed place.
func (q *Queue) cursor() wal.Cursor {
	if len(q.records) == 0 {
		at := q.order.place()
		return at.cursor()
	}
	c := q.records[0].cursor
	c.Offset = q.records[0].first
	return c
}

func (q *Queue) commit() {
	if q.order != nil && !q.closed {
		q.log.wal.Commit(q.name, q.cursor())
	}
}
