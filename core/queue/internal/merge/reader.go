package merge

import (
	"errors"
	"io"
	"time"

	"github.com/pipeline/pipeline/core/wal"
)

const (
	// scanBudget is how many headers all the readers together look at in one call of Next.
	scanBudget = 1024
	// maxAhead is how many positions all the readers together remember beyond their heads.
	maxAhead = 16 << 10
)

// reader walks the log for one writer's entries.
type reader struct {
	wal.Writer // as of the snapshot
	name       string
	at         wal.Position // all its entries before this are released; the head's, if it has one
	head       wal.Entry
	hasHead    bool

	// Readers share their scans, so that each header is read about once however many writers there
	// are. Every unreleased entry of this writer before scanned is the head or is in ahead.
	scanned wal.Position
	ahead   []wal.Position

	*silence
	passed bool // it is not waited for until it speaks
}

// update takes the writer's state from a new snapshot. The last one ended at lastEnd.
func (r *reader) update(w *wal.Writer, lastEnd wal.Position) {
	if r.at >= r.End {
		r.skipTo(lastEnd)
	}
	r.Writer = *w
	if r.heard != *w {
		r.heard = *w
		r.speak()
	}
}

func (r *reader) speak() {
	r.silent = time.Time{}
	r.passed = false
}

// skipTo notes that the writer has nothing left to release before a position.
func (r *reader) skipTo(p wal.Position) {
	r.at = max(r.at, p)
	r.scanned = max(r.scanned, p)
}

func (r *reader) hold(e *wal.Entry) {
	r.at = e.Position
	r.head = *e
	r.hasHead = true
	r.blocking = time.Time{}
}

// findHead gives the reader a head if it has one in the snapshot. It returns false if the budget
// ran out first.
func (m *Merge) findHead(r *reader, budget *int) (finished bool, err error) {
	for ; !r.hasHead; *budget-- {
		noted := len(r.ahead) > 0
		r.at = r.scanned
		if noted {
			r.at = r.ahead[0]
		}
		if r.at >= r.End {
			break
		}
		if *budget == 0 {
			return false, nil
		}
		e, err := m.log.Read(r.at)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return false, err
		case noted:
			r.ahead = r.ahead[1:]
			if len(r.ahead) == 0 {
				r.ahead = nil
			}
			if err == nil && e.Position == r.at { // or else it has become corrupt
				r.hold(&e)
			}
		case err != nil, e.Position >= r.End:
			r.skipTo(r.End) // the rest of its entries are corrupt or deleted
		default:
			m.share(r.at, &e)
		}
	}
	return true, nil
}

// share shows the first entry from a position on to every reader whose scan has got there. One that
// has no room to note its own entry stays behind, and takes along the others that it comes to.
func (m *Merge) share(from wal.Position, e *wal.Entry) {
	wanted := e.Count > 0 && !m.from.skips(e)
	for _, r := range m.readers {
		switch {
		case r.scanned < from || r.scanned > e.Position:
			continue
		case !wanted || r.name != e.Stamp.Writer:
		case !r.hasHead && len(r.ahead) == 0:
			r.hold(e)
		case len(r.ahead) < m.maxAhead/len(m.readers):
			r.ahead = append(r.ahead, e.Position)
		default:
			continue
		}
		r.scanned = e.Next
	}
}
