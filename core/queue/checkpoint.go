package queue

import (
	"encoding/binary"

	"github.com/pipeline/pipeline/core/queue/internal/merge"
	"github.com/pipeline/pipeline/core/wal"
)

// checkpoint is a point in a queue's walk through the WAL: a decoded [wal.Cursor]. In time order it
// shares memory with that order, and is valid until the order next moves.
type checkpoint struct {
	// Position starts the first entry still needed. Offset is that of the first event still needed,
	// and in time order, which has no such offset, it counts the events that have been passed.
	wal.Mark
	epoch uint64

	byTime   bool
	progress merge.Progress // the entries that are passed
	partial  []uint64       // the first offset still needed in each entry that is passed in part
	dropped  bool           // entries were dropped that Offset may not count yet
}

// cursor encodes a checkpoint. Its State is varints: the epoch, and in time order the number of partial
// entries and their offsets, followed by the merge's progress.
func (c *checkpoint) cursor() wal.Cursor {
	state := binary.AppendUvarint(nil, c.epoch)
	if c.byTime {
		state = binary.AppendUvarint(state, uint64(len(c.partial)))
		for _, offset := range c.partial {
			state = binary.AppendUvarint(state, offset)
		}
		state = append(state, c.progress.Encode()...)
	}
	return wal.Cursor{Position: c.Position, Offset: c.Offset, State: state}
}

// checkpointOf decodes a cursor. One that has no State gets the given epoch.
func checkpointOf(cursor wal.Cursor, epoch uint64) checkpoint {
	number := func() uint64 {
		value, n := binary.Uvarint(cursor.State)
		if n <= 0 {
			n = len(cursor.State)
		}
		cursor.State = cursor.State[n:]
		return value
	}
	c := checkpoint{Mark: wal.Mark{Position: cursor.Position, Offset: cursor.Offset}, epoch: epoch}
	if saved := number(); saved != 0 {
		c.epoch = saved
	}
	c.byTime = len(cursor.State) > 0
	if c.byTime {
		for n := number(); n > 0 && len(cursor.State) > 0; n-- {
			c.partial = append(c.partial, number())
		}
		c.progress = merge.Decode(cursor)
	}
	return c
}

// skipTo passes all that lies before a mark, and returns how many events that is known to be.
func (c *checkpoint) skipTo(to wal.Mark) (events int64) {
	events = max(int64(to.Offset-c.Offset), 0)
	c.Position = to.Position
	c.Offset += uint64(events)
	c.dropped = true
	c.progress.Raise(to.Position)
	return events
}
