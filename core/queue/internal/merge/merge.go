// Package merge reads a log in the order of (time, writer, sequence), without loading payloads.
//
// Each writer's entries are in that order already, so each writer has a reader that holds its next
// one, its head. The least head is released once no other writer can still put an entry before it.
//
// # Invariants
//
//   - The merge works on a snapshot of the log's end and of its writers as of that end.
//   - A writer's frontier counts only when its reader has released all of that writer's entries in
//     the snapshot. Until then its head speaks for it, and nothing is released while one is unknown.
//   - A writer with nothing unreleased is never scanned for, and holds no part of the log.
//   - A writer's entries are released in the order of the log, so one position a writer says all
//     that has been released.
package merge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/wal"
)

// Options says whom a merge waits for. It also waits for every writer that the log knows.
type Options struct {
	// Writers are waited for before they first speak. The local writer is "".
	Writers []string
	// MaxWait is how long a silent writer may hold the merge back. Zero means no limit.
	MaxWait time.Duration
	// Silences, if not nil, carries the waits of an earlier merge over.
	Silences Silences
	// LocalFrontier returns a time such that every local entry at or before it has been appended,
	// though perhaps not synced. If it is nil, the local writer is never waited for.
	LocalFrontier func() int64
}

// Head is a released entry. It has events.
type Head struct {
	wal.Entry
	// Late is set if an entry that sorts after this one was released before it.
	Late bool
	// Floor is what [Merge.Floor] was just after the release.
	Floor wal.Position
}

// Merge is an iterator for one goroutine. It holds nothing that needs closing.
type Merge struct {
	log      *wal.Log
	options  Options
	from     Progress
	maxAhead int // smaller in tests

	end      wal.Position // of the snapshot
	snapshot []wal.Writer // scratch
	started  bool
	readers  []*reader // sorted by name
	latest   key       // the greatest released

	local localFrontier
}

// New returns a merge that goes on from where another had got.
func New(log *wal.Log, from Progress, options Options) *Merge {
	if options.Silences == nil {
		options.Silences = Silences{}
	}
	return &Merge{log: log, options: options, from: from.Clone(), maxAhead: maxAhead, end: from.floor, latest: from.latest}
}

// Next returns the next entry, or else what to wait for. It does a bounded amount of reading and
// never blocks. After an error, which is the log's, it may be called again.
func (m *Merge) Next() (Head, *Wait, error) {
	m.refresh()
	var least *reader
	budget := scanBudget
	for _, r := range m.readers {
		if finished, err := m.findHead(r, &budget); err != nil {
			return Head{}, nil, err
		} else if !finished {
			return Head{}, goOn(), nil
		}
		// The readers are in the order of their names, which settles ties.
		if r.hasHead && (least == nil || r.head.Stamp.Time < least.head.Stamp.Time) {
			least = r
		}
	}
	if least == nil {
		return Head{}, &Wait{Grown: m.log.Grown(m.end)}, nil
	}
	if wait := m.blocked(keyOf(&least.head)); wait != nil {
		return Head{}, wait, nil
	}
	least.hasHead = false
	least.at = least.head.Next
	return Head{Entry: least.head, Late: m.latest.advance(&least.head), Floor: m.Floor()}, nil, nil
}

// Floor returns a position before which nothing is left to release.
func (m *Merge) Floor() wal.Position {
	floor := m.end
	for _, r := range m.readers {
		if r.at < r.End {
			floor = min(floor, r.at)
		}
	}
	return floor
}

// refresh takes a new snapshot if the log has grown.
func (m *Merge) refresh() {
	if !m.started { // not in New, which must leave the silences alone
		for _, name := range m.options.Writers {
			m.reader(name)
		}
	}
	var local *reader
	var declared int64
	if len(m.readers) > 1 && m.readers[0].name == "" && m.options.LocalFrontier != nil {
		// Before looking at the log, so that the entries which it covers are within Written.
		local = m.readers[0]
		declared = m.options.LocalFrontier()
	}
	status := m.log.Status()
	if status.End.Position != m.end || !m.started {
		var end wal.Position
		m.snapshot, end = m.log.AppendWriters(m.snapshot[:0])
		for i := range m.snapshot {
			m.reader(m.snapshot[i].Last.Writer).update(&m.snapshot[i], m.end)
		}
		m.dropForgotten()
		m.end = end
		m.started = true
	}
	if local != nil && m.local.declare(declared, status.Written, m.end) {
		local.speak()
	}
}

// dropForgotten ends the readers of writers that the log has forgotten, whose entries are all deleted.
func (m *Merge) dropForgotten() {
	if len(m.readers) == len(m.snapshot) {
		return
	}
	m.readers = slices.DeleteFunc(m.readers, func(r *reader) bool {
		_, known := slices.BinarySearchFunc(m.snapshot, r.name, func(w wal.Writer, name string) int {
			return strings.Compare(w.Last.Writer, name)
		})
		if known || r.hasHead || slices.Contains(m.options.Writers, r.name) {
			return false
		}
		delete(m.options.Silences, r.name)
		return true
	})
}

// reader returns the named writer's reader. A new one starts at the end of the last snapshot.
func (m *Merge) reader(name string) *reader {
	i, ok := slices.BinarySearchFunc(m.readers, name, func(r *reader, name string) int { return strings.Compare(r.name, name) })
	if !ok {
		m.readers = slices.Insert(m.readers, i, &reader{name: name, silence: m.options.Silences.of(name)})
		m.readers[i].skipTo(max(m.end, m.from.next[name]))
	}
	return m.readers[i]
}

// key orders entries of different writers.
type key struct {
	time   int64
	writer string
}

func keyOf(e *wal.Entry) key { return key{e.Stamp.Time, e.Stamp.Writer} }

func (k key) before(other key) bool {
	return cmp.Or(cmp.Compare(k.time, other.time), strings.Compare(k.writer, other.writer)) < 0
}

// advance raises the key to an entry's, or reports that the entry is late. One that is addressed to
// a single output is a replay, which has no place in the order.
func (k *key) advance(e *wal.Entry) (late bool) {
	if e.Output != "" {
		return false
	}
	late = keyOf(e).before(*k)
	if !late {
		*k = keyOf(e)
	}
	return late
}
