package queue

import (
	"cmp"
	"errors"
	"io"
	"weak"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// Entries are read through windows that belong to the process's reserve and to no account, since a
// full queue must be able to read, and an entry may be larger than what a queue keeps of it. No
// window is held while waiting for memory or an output.
const windowSize = 256 << 10

var (
	windows = newWindowPool(4)
	// wideWindows is for events that are larger than a window.
	wideWindows = newWindowPool(1)
)

// windowPool lends a fixed number of buffers. The collector may take those that are not lent.
type windowPool chan weak.Pointer[[]byte]

func newWindowPool(n int) windowPool {
	pool := make(windowPool, n)
	for range n {
		pool <- weak.Pointer[[]byte]{}
	}
	return pool
}

func (p windowPool) borrow() *[]byte { return cmp.Or((<-p).Value(), new([]byte)) }

func (p windowPool) giveBack(window *[]byte) { p <- weak.Make(window) }

// widen makes a window at least size bytes long, with start at its beginning.
func widen(window *[]byte, size int, start []byte) []byte {
	if len(*window) < size {
		*window = make([]byte, (size+windowSize-1)/windowSize*windowSize)
	}
	copy(*window, start)
	return *window
}

// errEnough is how a visitor ends a read early.
var errEnough = errors.New("no more is wanted")

// readEntry visits an entry's events, a part at a time and only once all have passed the checksum.
// An entry that is corrupt or deleted has none. It is called without the mutex.
func (l *Log) readEntry(e *wal.Entry, visit func(event.Span) error) error {
	borrowed := windows.borrow()
	defer windows.giveBack(borrowed)
	window := widen(borrowed, windowSize, nil)
	err := verify(window, l.wal.Payload(*e), e.Size)
	switch {
	case err != nil:
	case e.Size <= len(window):
		err = visit(event.Span{Records: window[:e.Size], First: e.Offset, Count: e.Count, Time: e.Stamp.Time})
	default:
		err = stream(window, l.wal.Payload(*e), e, visit)
	}
	if errors.Is(err, wal.ErrCorrupt) || errors.Is(err, wal.ErrDeleted) {
		return nil // the WAL has reported and counted the loss
	}
	return err
}

// verify reads a payload to its end. One that fits is then in the window.
func verify(window []byte, payload io.Reader, size int) error {
	for ; size > 0; size -= len(window) {
		if _, err := io.ReadFull(payload, window[:min(size, len(window))]); err != nil {
			return err
		}
	}
	return nil
}

// stream visits the events of a payload that is larger than the window.
func stream(window []byte, payload io.Reader, e *wal.Entry, visit func(event.Span) error) error {
	var wide *[]byte
	var inForce []byte
	held, unread := 0, e.Size
	for offset, end := e.Offset, endOf(e); offset < end; {
		n, err := io.ReadFull(payload, window[held:min(len(window), held+unread)])
		if err != nil {
			return err
		}
		held, unread = held+n, unread-n
		span, context, need := event.CutEvents(window[:held])
		if span.Count == 0 {
			if need > held+unread {
				return errors.New("a WAL entry ends in the middle of an event")
			}
			if wide == nil {
				wide = wideWindows.borrow()
				defer wideWindows.giveBack(wide)
			}
			window = widen(wide, need, window[:held])
			continue
		}
		span.First, span.Time, span.Context = offset, e.Stamp.Time, inForce
		if err := visit(span); err != nil {
			return err
		}
		if context != nil {
			inForce = append(inForce[:0], context...)
		}
		offset += uint64(span.Count)
		held = copy(window, window[len(span.Records):held])
	}
	return nil
}

func endOf(e *wal.Entry) uint64 { return e.Offset + uint64(e.Count) }

// extentOf returns the positions that an entry takes up.
func extentOf(e *wal.Entry) run { return run{uint64(e.Position), uint64(e.Next)} }
