package merge

import (
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/core/wal"
)

// Progress says which entries are done with. Copies share memory, so use [Progress.Clone].
type Progress struct {
	floor  wal.Position            // all before it are done
	next   map[string]wal.Position // and so are a writer's before its own position, where that is higher
	latest key

	// After a seek by time, so are the earlier entries that the log held then.
	skipBefore int64
	skipUntil  wal.Position
}

// At returns the progress of a merge that starts at a position.
func At(position wal.Position) Progress { return Progress{floor: position} }

// Since is [At], leaving out the entries before end that are earlier than time.
func Since(position, end wal.Position, time int64) Progress {
	return Progress{floor: position, skipBefore: time, skipUntil: end}
}

func (p *Progress) skips(e *wal.Entry) bool {
	return e.Position < p.skipUntil && e.Stamp.Time < p.skipBefore
}

// Floor returns the position from which the log is still needed.
func (p *Progress) Floor() wal.Position { return p.floor }

// Advance marks a head as done. Heads must be given in the order of their release.
func (p *Progress) Advance(h Head) {
	p.latest.advance(&h.Entry)
	if h.Next > h.Floor {
		if p.next == nil {
			p.next = map[string]wal.Position{}
		}
		if _, known := p.next[h.Stamp.Writer]; !known { // so that writers which have gone do not pile up
			maps.DeleteFunc(p.next, func(_ string, next wal.Position) bool { return next <= p.floor })
		}
		p.next[h.Stamp.Writer] = h.Next
	}
	p.Raise(h.Floor)
}

// Raise marks everything before a position as done.
func (p *Progress) Raise(floor wal.Position) { p.floor = max(p.floor, floor) }

// Clone returns an independent copy.
func (p *Progress) Clone() Progress {
	clone := *p
	clone.next = maps.Clone(p.next)
	return clone
}

// Encode returns all but the floor, for the State of a cursor whose Position is the floor.
func (p *Progress) Encode() []byte {
	b := binary.AppendUvarint(nil, uint64(p.skipBefore))
	b = binary.AppendUvarint(b, uint64(p.skipUntil))
	b = appendPair(b, p.latest.writer, uint64(p.latest.time))
	for _, name := range slices.Sorted(maps.Keys(p.next)) {
		if next := p.next[name]; next > p.floor {
			b = appendPair(b, name, uint64(next))
		}
	}
	return b
}

func appendPair(b []byte, name string, value uint64) []byte {
	return binary.AppendUvarint(append(binary.AppendUvarint(b, uint64(len(name))), name...), value)
}

// Decode returns the progress in a cursor. If its State is not from [Progress.Encode], that is all
// before its Position: entries may repeat, but none is skipped.
func Decode(c wal.Cursor) Progress {
	state := bytes.NewBuffer(c.State)
	var err error
	number := func() (n uint64) {
		if err == nil {
			n, err = binary.ReadUvarint(state)
		}
		return n
	}
	pair := func() (string, uint64) {
		size := number()
		if size > uint64(state.Len()) {
			err = io.ErrUnexpectedEOF
			size = 0
		}
		name := string(state.Next(int(size)))
		return name, number()
	}

	p := Progress{floor: c.Position, next: map[string]wal.Position{}, skipBefore: int64(number()), skipUntil: wal.Position(number())}
	writer, time := pair()
	p.latest = key{int64(time), writer}
	for err == nil && state.Len() > 0 {
		name, next := pair()
		p.next[name] = wal.Position(next)
	}
	if err != nil {
		return At(c.Position)
	}
	return p
}
