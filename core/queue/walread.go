package queue

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"sort"
	"weak"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// Entries are read through buffers that belong to the process's reserve and to no account, since a
// full queue must be able to read, and an entry may be larger than what a queue keeps of it. No
// buffer is held while waiting for memory or an output.
const readBufferSize = 256 << 10

var (
	readBuffers = newBufferPool(4)
	// largeReadBuffers is for events that are larger than a buffer.
	largeReadBuffers = newBufferPool(1)
)

// bufferPool lends a fixed number of buffers. The collector may take those that are not lent.
type bufferPool chan weak.Pointer[[]byte]

func newBufferPool(n int) bufferPool {
	pool := make(bufferPool, n)
	for range n {
		pool <- weak.Pointer[[]byte]{}
	}
	return pool
}

func (p bufferPool) borrow() *[]byte { return cmp.Or((<-p).Value(), new([]byte)) }

func (p bufferPool) giveBack(buffer *[]byte) { p <- weak.Make(buffer) }

// grow makes a buffer at least size bytes long, with start at its beginning.
func grow(buffer *[]byte, size int, start []byte) []byte {
	if len(*buffer) < size {
		*buffer = make([]byte, (size+readBufferSize-1)/readBufferSize*readBufferSize)
	}
	copy(*buffer, start)
	return *buffer
}

// errEnough is how a visitor ends a read early.
var errEnough = errors.New("no more is wanted")

// readEntry visits an entry's events, a part at a time and only once all have passed the checksum.
// An entry that is corrupt or deleted has none. It is called without the mutex.
func readEntry(from *wal.Log, e *wal.Entry, visit func(event.Span) error) error {
	borrowed := readBuffers.borrow()
	defer readBuffers.giveBack(borrowed)
	buffer := grow(borrowed, readBufferSize, nil)
	err := verify(buffer, from.Payload(*e), e.Size)
	switch {
	case err != nil:
	case e.Size <= len(buffer):
		err = visit(event.Span{Records: buffer[:e.Size], First: e.Offset, Count: e.Count, Time: e.Stamp.Time})
	default:
		err = stream(buffer, from.Payload(*e), e, visit)
	}
	if errors.Is(err, wal.ErrCorrupt) || errors.Is(err, wal.ErrDeleted) {
		return nil // the WAL has reported and counted the loss
	}
	return err
}

// verify reads a payload to its end. One that fits is then in the buffer.
func verify(buffer []byte, payload io.Reader, size int) error {
	for ; size > 0; size -= len(buffer) {
		if _, err := io.ReadFull(payload, buffer[:min(size, len(buffer))]); err != nil {
			return err
		}
	}
	return nil
}

// stream visits the events of a payload that is larger than the buffer.
func stream(buffer []byte, payload io.Reader, e *wal.Entry, visit func(event.Span) error) error {
	var large *[]byte
	var lastContext []byte
	held := 0
	unread := e.Size
	for offset, end := e.Offset, endOf(e); offset < end; {
		n, err := io.ReadFull(payload, buffer[held:min(len(buffer), held+unread)])
		if err != nil {
			return err
		}
		held += n
		unread -= n
		span, context, need := event.CutEvents(buffer[:held])
		if span.Count == 0 {
			if need > held+unread {
				return errors.New("a WAL entry ends in the middle of an event")
			}
			if large == nil {
				large = largeReadBuffers.borrow()
				defer largeReadBuffers.giveBack(large)
			}
			buffer = grow(large, need, buffer[:held])
			continue
		}
		span.First = offset
		span.Time = e.Stamp.Time
		span.Context = lastContext
		if err := visit(span); err != nil {
			return err
		}
		if context != nil {
			lastContext = append(lastContext[:0], context...)
		}
		offset += uint64(span.Count)
		held = copy(buffer, buffer[len(span.Records):held])
	}
	return nil
}

func endOf(e *wal.Entry) uint64 { return e.Offset + uint64(e.Count) }

// positionsOf returns the positions that an entry takes up.
func positionsOf(e *wal.Entry) interval { return interval{uint64(e.Position), uint64(e.Next)} }

// readOffsets visits the wanted events of the entries at some positions, in the order of those and
// with a projection. It is called without the mutex.
func readOffsets(from *wal.Log, entries, wanted intervalList, fields []event.Path, visit func(event.Span) error) error {
	set := offsetSet(slices.SortedFunc(wanted.all(), byFirst))
	for positions := range entries.all() {
		for at := wal.Position(positions.first); uint64(at) < positions.end; {
			e, err := from.Read(at)
			if errors.Is(err, io.EOF) || err == nil && uint64(e.Position) >= positions.end {
				break
			}
			if err != nil {
				return err
			}
			at = e.Next
			next := set.from(e.Offset)
			if next.first >= endOf(&e) {
				continue
			}
			by := selection{fields: fields}
			if next.first > e.Offset || next.end < endOf(&e) {
				by.when = set.has
			}
			if err := readEntry(from, &e, func(span event.Span) error { return by.each(span, visit) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// offsetSet is intervals in rising order.
type offsetSet []interval

// from returns the first interval that ends after an offset, or one past all offsets.
func (s offsetSet) from(offset uint64) interval {
	if i := sort.Search(len(s), func(i int) bool { return s[i].end > offset }); i < len(s) {
		return s[i]
	}
	return interval{math.MaxUint64, math.MaxUint64}
}

func (s offsetSet) has(e *event.Event) bool { return s.from(e.Offset()).first <= e.Offset() }
