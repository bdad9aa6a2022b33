package file

import (
	"io/fs"

	"github.com/pipeline/pipeline/core/accounting"
)

// An open file cannot be lost, so files stay open for as long as there are slots. One that has been read
// gives up its slot to one that has not. A file that gets no slot is opened for each turn and closed after it,
// with one of the descriptors that the daemon sets aside for every input. So none waits for another.

// slotLimit leaves one of max_open_files for that, and half of the pipeline's descriptors to its other inputs.
func (t *tracker) slotLimit() int {
	limit := t.config.MaxOpenFiles - 1
	if t.env.Descriptors != nil {
		limit = min(limit, int(t.env.Descriptors.Usage().Max/2))
	}
	return max(limit, 1)
}

// open makes sure that a file has a descriptor. Call release when done with it.
func (t *tracker) open(f *file) error {
	if f.fd != closed {
		return nil
	}
	fd, info, err := openPath(f.location)
	if err != nil {
		return err
	}
	if !f.is(info) {
		fd.close()
		return fs.ErrNotExist
	}
	f.fd = fd
	return nil
}

// release keeps a file open if it has a slot or can get one, and else closes it.
func (t *tracker) release(f *file) {
	if f.fd == closed {
		return
	}
	if !f.slot && (f.settled || !t.takeSlot()) {
		t.closeFile(f)
		return
	}
	f.slot = true
	t.unlist(f)
	if !f.Rotated && f.examined >= f.Size {
		f.idleAt = t.idle.PushBack(f)
	}
}

func (t *tracker) takeSlot() bool {
	for range 2 {
		if t.metrics.open.Load() < int64(t.slots) && t.env.Descriptors.Take(1, accounting.Plain) == nil {
			t.metrics.open.Add(1)
			return true
		}
		t.closeIdlest()
	}
	return false
}

// closeIdlest closes the file that has been idle for longest, if any is idle.
func (t *tracker) closeIdlest() {
	for t.idle.Len() > 0 {
		f := t.idle.Front().Value.(*file)
		t.unlist(f)
		info, err := statDescriptor(int(f.fd))
		if err != nil || info.size == f.examined && !info.deleted && !f.Rotated { // else its next check has work for it
			t.closeFile(f)
			return
		}
	}
}

func (t *tracker) unlist(f *file) {
	if f.idleAt != nil {
		t.idle.Remove(f.idleAt)
		f.idleAt = nil
	}
}

func (t *tracker) closeFile(f *file) {
	if f.fd == closed {
		return
	}
	f.fd.close()
	f.fd = closed
	t.unlist(f)
	if f.slot {
		f.slot = false
		t.env.Descriptors.Release(1)
		t.metrics.open.Add(-1)
	}
	if f.deleted {
		f.missing = true
	}
}
