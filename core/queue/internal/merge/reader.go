package merge

import (
	"errors"
	"io"
	"time"

	"github.com/pipeline/pipeline/core/wal"
)

// scanBudget is how many entries all the readers together look at in one call of Next.
const scanBudget = 1024

// reader walks the log for one writer's entries.
type reader struct {
	wal.Writer // as of the snapshot
	name       string
	at         wal.Position // all its entries before this are released; the head's, if it has one
	head       wal.Entry
	hasHead    bool

	blocking time.Time // since when it has held the merge back; zero if it does not
	silent   time.Time // the same, but starting again whenever it speaks
	passed   bool      // it is not waited for until it speaks
}

// update takes the writer's state from a new snapshot. The last one ended at lastEnd.
func (r *reader) update(w *wal.Writer, lastEnd wal.Position) {
	if r.at >= r.End {
		r.at = max(r.at, lastEnd)
	}
	if r.Writer != *w {
		r.Writer = *w
		r.speak()
	}
}

func (r *reader) speak() { r.silent, r.passed = time.Time{}, false }

// findHead gives the reader a head if it has one in the snapshot. It returns false if the budget
// ran out first.
func (m *Merge) findHead(r *reader, budget *int) (finished bool, err error) {
	for ; !r.hasHead && r.at < r.End; *budget-- {
		if *budget == 0 {
			return false, nil
		}
		e, err := m.header(r.at)
		switch {
		case errors.Is(err, io.EOF), err == nil && e.Position >= r.End:
			r.at = r.End // the rest of its entries are corrupt or deleted
		case err != nil:
			return false, err
		case e.Count > 0 && e.Stamp.Writer == r.name && !m.from.skips(e):
			r.at, r.head, r.hasHead = e.Position, *e, true
			r.blocking = time.Time{}
		default:
			r.at = e.Next
		}
	}
	return true, nil
}

// header is [wal.Log.Read] through the cache.
func (m *Merge) header(at wal.Position) (*wal.Entry, error) {
	if e := m.headers.get(at); e != nil {
		return e, nil
	}
	e, err := m.log.Read(at)
	if err == nil && len(m.readers) > 1 {
		m.headers.put(at, &e)
	}
	return &e, err
}

const cacheGeneration = 256

// headerCache lets readers that are near each other share one read of each header, so that the
// system calls do not grow with the number of writers. It keeps two generations.
type headerCache struct{ young, old map[wal.Position]*wal.Entry }

func (c *headerCache) get(at wal.Position) *wal.Entry {
	if e := c.young[at]; e != nil {
		return e
	}
	return c.old[at]
}

func (c *headerCache) put(at wal.Position, e *wal.Entry) {
	if len(c.young) == cacheGeneration {
		c.young, c.old = c.old, c.young
		clear(c.young)
	}
	if c.young == nil {
		c.young = map[wal.Position]*wal.Entry{}
	}
	c.young[at] = e
}

func (c *headerCache) clear() { *c = headerCache{} }
