package event

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The address space of an arena. Only pages that are written to become memory.
const (
	arenaBytes = 1 << 30
	arenaNodes = 256 << 20
)

// sweepStep is the least growth that is worth a sweep.
const sweepStep = 256 << 10

// arena holds a bound tree outside the Go heap. There the tree grows without being copied, leaves no
// garbage, and can give back a page in its middle while every value stays where it is.
type arena struct {
	bytes, nodes []byte
}

// newArena returns nil if the system refuses the address space. The tree then stays on the heap,
// under the same limit.
func newArena() *arena {
	memory, err := unix.Mmap(-1, 0, arenaBytes+arenaNodes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil
	}
	a := &arena{bytes: memory[:arenaBytes:arenaBytes], nodes: memory[arenaBytes:]}
	runtime.AddCleanup(a, func(memory []byte) { _ = unix.Munmap(memory) }, memory)
	return a
}

func (a *arena) empty() ([]byte, []node) {
	return a.bytes[:0], unsafe.Slice((*node)(unsafe.Pointer(&a.nodes[0])), len(a.nodes)/nodeSize)[:0]
}

// shrink gives back all but the pages that ordinary groups use.
func (a *arena) shrink() {
	const kept = OrdinaryScratch / 4
	release(a.bytes[kept:])
	release(a.nodes[kept:])
}

// release gives pages back to the kernel. If that fails they merely stay.
func release(pages []byte) { _ = unix.Madvise(pages, unix.MADV_DONTNEED) }

// Sweep frees what a bound group's events no longer use, such as the old text of a field that was
// replaced. It ends the life of every [Value] that was taken from any of them. [Group.Survivors]
// calls it, so only a filter that rewrites large fields many times has a reason to.
func (e *Event) Sweep() { e.group.sweepIfGrown() }

func (g *Group) sweepIfGrown() {
	if t := &g.tree; t.arena != nil && len(t.bytes) > t.sweepAt {
		g.sweep()
	}
}

func (g *Group) sweep() {
	t := &g.tree
	if unsafe.SliceData(t.bytes) != unsafe.SliceData(t.arena.bytes) {
		return
	}
	s := sweeper{tree: t, pageSize: os.Getpagesize(), keepsCopies: t.used() < t.limit()/2}
	s.live = make([]bool, len(t.bytes)/s.pageSize+1)
	for _, e := range g.events[:g.made] {
		if !e.gone {
			s.markEvent(e)
		}
	}
	t.released = 0
	s.mark(len(t.bytes)-stampSize, len(t.bytes)) // the last page is being filled, and may end in a time
	last := len(s.live) - 1
	for page := 0; page < last; page++ {
		first := page
		for page < last && !s.live[page] {
			page++
		}
		if page > first {
			release(t.bytes[first*s.pageSize : page*s.pageSize])
			t.released += (page - first) * s.pageSize
		}
	}
	// A sweep visits every node, so the next one waits for as many bytes.
	t.sweepAt = len(t.bytes) + max(sweepStep, len(t.nodes))
}

// sweeper finds the pages of a tree's bytes that are in use.
type sweeper struct {
	*tree
	live        []bool
	pageSize    int
	keepsCopies bool
}

func (s *sweeper) markEvent(e *Event) {
	s.markIfInside(e.body)
	s.markIfInside(e.context)
	if e.root != 0 {
		s.markNode(e.root)
	}
	if e.meta != 0 {
		s.markNode(e.meta)
	}
}

func (s *sweeper) markNode(id int32) {
	n := &s.nodes[id]
	if n.state == removed {
		return
	}
	// Members are copied out together with the punctuation around their keys.
	s.mark(int(n.key)-len(`,"`), int(n.keyEnd)+len(`":`))
	if !s.keepsCopies || n.state >= opened {
		n.copy = 0
	}
	if n.copy != 0 {
		s.mark(int(s.copies[n.copy].start), int(s.copies[n.copy].end))
	}
	if n.state < opened {
		s.mark(int(n.start), int(n.end))
		return
	}
	for member := n.start; member != 0; member = s.nodes[member].next {
		s.markNode(member)
	}
}

func (s *sweeper) markIfInside(text []byte) {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(text))) - uintptr(unsafe.Pointer(&s.bytes[0]))
	if start < uintptr(len(s.bytes)) {
		s.mark(int(start), int(start)+len(text))
	}
}

func (s *sweeper) mark(start, end int) {
	for page := max(start, 0) / s.pageSize; page <= min(end, len(s.bytes))/s.pageSize; page++ {
		s.live[page] = true
	}
}
