package file

import (
	"container/list"
	"io/fs"

	"github.com/pipeline/pipeline/core/accounting"
)

// openFiles decides which files stay open. Each of those has a slot, and each slot is one of the pipeline's descriptors.
//
// An open file cannot be lost, so files stay open for as long as there are slots. One that has been read
// gives up its slot to one that has not. A file that gets no slot is opened for each turn and closed after it,
// with one of the descriptors that the daemon sets aside for every input. So none waits for another.
type openFiles struct {
	config      *config
	descriptors *accounting.Share
	metrics     *metrics

	slots int       // how many there may be
	idle  list.List // of the open files that have been read, longest idle first
}

// updateLimit follows the pipeline's share of descriptors, which a reload can change.
func (o *openFiles) updateLimit() {
	o.slots = o.slotLimit()
	for excess := int(o.metrics.open.Load()) - o.slots; excess > 0; excess-- {
		o.closeIdlest()
	}
}

// slotLimit leaves one of max_open_files for that, and half of the pipeline's descriptors to its other inputs.
func (o *openFiles) slotLimit() int {
	limit := o.config.MaxOpenFiles - 1
	if o.descriptors != nil {
		limit = min(limit, int(o.descriptors.Usage().Max/2))
	}
	return max(limit, 1)
}

// open makes sure that a file has a descriptor. Call release when done with it.
func (o *openFiles) open(f *file) error {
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
func (o *openFiles) release(f *file) {
	if f.fd == closed {
		return
	}
	if !f.slot && (f.settled || !o.takeSlot()) {
		o.close(f)
		return
	}
	f.slot = true
	o.unlist(f)
	if !f.Rotated && f.examined >= f.Size {
		f.idleAt = o.idle.PushBack(f)
	}
}

// hold opens a file that has something to read, so that it stays within reach.
func (o *openFiles) hold(f *file) {
	if f.unread() > 0 && o.open(f) == nil {
		o.release(f)
	}
}

func (o *openFiles) takeSlot() bool {
	for range 2 {
		if o.metrics.open.Load() < int64(o.slots) && o.descriptors.Take(1, accounting.Plain) == nil {
			o.metrics.open.Add(1)
			return true
		}
		o.closeIdlest()
	}
	return false
}

// closeIdlest closes the file that has been idle for longest, if any is idle.
func (o *openFiles) closeIdlest() {
	for o.idle.Len() > 0 {
		f := o.idle.Front().Value.(*file)
		o.unlist(f)
		info, err := statDescriptor(int(f.fd))
		if err != nil || info.size == f.examined && !info.deleted && !f.Rotated { // else its next check has work for it
			o.close(f)
			return
		}
	}
}

// unlist takes a file off the list of those that may be closed.
func (o *openFiles) unlist(f *file) {
	if f.idleAt != nil {
		o.idle.Remove(f.idleAt)
		f.idleAt = nil
	}
}

func (o *openFiles) close(f *file) {
	if f.fd == closed {
		return
	}
	f.fd.close()
	f.fd = closed
	o.unlist(f)
	if f.slot {
		f.slot = false
		o.descriptors.Release(1)
		o.metrics.open.Add(-1)
	}
	if f.deleted {
		f.missing = true
	}
}
