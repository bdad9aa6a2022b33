package wal

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

// state is all that the log knows besides its frames.
type state struct {
	id      uint64
	end     Mark
	latest  int64    // the latest time of any entry with events
	writers []Writer // sorted by name
	cursors map[string]Cursor
	damage  []damage // sorted
}

// encode appends the state as unsigned varints, and as byte strings that follow their length.
func (s *state) encode(b []byte) []byte {
	numbers := func(values ...uint64) {
		for _, v := range values {
			b = binary.AppendUvarint(b, v)
		}
	}
	text := func(t string) { b = append(binary.AppendUvarint(b, uint64(len(t))), t...) }

	numbers(s.id, uint64(s.end.Position), s.end.Offset, uint64(s.latest), uint64(len(s.writers)))
	for _, w := range s.writers {
		text(w.Last.Writer)
		numbers(uint64(w.End), uint64(w.SafeTime), w.Last.Epoch, w.Last.Sequence, uint64(w.Last.Time))
		if f := w.Frontier; f.Frontier {
			numbers(1, f.Epoch, f.Sequence, uint64(f.Time))
		} else {
			numbers(0)
		}
	}
	numbers(uint64(len(s.cursors)))
	for _, name := range slices.Sorted(maps.Keys(s.cursors)) {
		c := s.cursors[name]
		text(name)
		numbers(uint64(c.Position), c.Offset)
		text(string(c.State))
	}
	numbers(uint64(len(s.damage)))
	for _, d := range s.damage {
		numbers(uint64(d.from.Position), d.from.Offset, uint64(d.to.Position), d.to.Offset)
	}
	return b
}

func decodeState(b []byte) (s state, ok bool) {
	d := decoder{rest: b}
	s = state{id: d.number(), end: d.mark(), latest: int64(d.number()), cursors: map[string]Cursor{}}
	for n := d.number(); n > 0 && !d.short; n-- {
		name := string(d.bytes())
		w := Writer{End: Position(d.number()), SafeTime: int64(d.number()), Last: d.stamp(name, false)}
		if d.number() == 1 {
			w.Frontier = d.stamp(name, true)
		}
		s.writers = append(s.writers, w)
	}
	for n := d.number(); n > 0 && !d.short; n-- {
		name := string(d.bytes())
		at := d.mark()
		s.cursors[name] = Cursor{Position: at.Position, Offset: at.Offset, State: d.bytes()}
	}
	for n := d.number(); n > 0 && !d.short; n-- {
		s.damage = append(s.damage, damage{d.mark(), d.mark()})
	}
	return s, !d.short
}

// decoder yields zeros once its input has run short.
type decoder struct {
	rest  []byte
	short bool
}

func (d *decoder) number() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.short = true
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) bytes() []byte {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.short = true
		return nil
	}
	b := append([]byte(nil), d.rest[:n]...)
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) mark() Mark { return Mark{Position(d.number()), d.number()} }

func (d *decoder) stamp(writer string, frontier bool) event.Stamp {
	return event.Stamp{Writer: writer, Epoch: d.number(), Sequence: d.number(), Time: int64(d.number()), Frontier: frontier}
}
