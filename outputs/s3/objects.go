package s3

import (
	"maps"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
)

// This file keeps the books: which objects there are, what they are charged, and which deliveries they
// hold back.

// hasMemoryLocked keeps the books within a quarter of the floor. They last for minutes, so they borrow
// nothing, and leave room for the buffers and the connection that empty them.
func (o *output) hasMemoryLocked(n int) bool {
	return int64(o.charged+n) <= o.memory.Usage().Floor/4
}

func (o *output) chargeLocked(n int) {
	_ = o.memory.Reserve(n, accounting.Overdraft)
	o.charged += n
}

func (o *output) releaseLocked(n int) {
	o.memory.Release(n, accounting.Plain)
	o.charged -= n
}

// objectLocked returns the open object of a prefix, or nil if there is no memory for another.
func (o *output) objectLocked(prefix string) *object {
	if obj := o.open[prefix]; obj != nil {
		return obj
	}
	obj := &object{prefix: prefix, key: o.keys.next(prefix), first: o.number, opened: time.Now(), content: &blob{staging: o.staging}}
	if !o.hasMemoryLocked(obj.charge()) {
		return nil
	}
	o.chargeLocked(obj.charge())
	o.open[prefix] = obj
	return obj
}

func everything(*object) bool { return true }

func (o *output) sealWhereLocked(due func(*object) bool) {
	for _, obj := range o.open {
		if due(obj) {
			o.sealLocked(obj)
		}
	}
}

func (o *output) sealLocked(obj *object) {
	delete(o.open, obj.prefix)
	if obj.size == 0 {
		o.forgetLocked(obj)
		return
	}
	o.sealed = append(o.sealed, obj)
}

func (o *output) sealedSizeLocked() (size int) {
	for _, obj := range o.sealed {
		size += obj.size
	}
	return size
}

func (o *output) forgetLocked(obj *object) {
	obj.content.release()
	o.releaseLocked(obj.charge())
}

// acceptLocked answers the deliveries that came before every object that is not complete.
func (o *output) acceptLocked() {
	first := o.number + 1
	for _, obj := range o.open {
		first = min(first, obj.first)
	}
	for _, obj := range o.sealed {
		first = min(first, obj.first)
	}
	n := 0
	for ; n < len(o.pending) && o.pending[n].number < first; n++ {
		o.pending[n].receipt.Done(nil)
	}
	o.pending = slices.Delete(o.pending, 0, n)
	o.releaseLocked(n * pendingCharge)
}

// dropAllLocked forgets every object and delivery. No upload may be under way.
func (o *output) dropAllLocked() {
	for _, obj := range slices.AppendSeq(o.sealed, maps.Values(o.open)) {
		o.forgetLocked(obj)
	}
	o.releaseLocked(len(o.pending) * pendingCharge)
	clear(o.open)
	o.sealed = nil
	o.pending = nil
}
