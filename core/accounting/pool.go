package accounting

import (
	"fmt"
	"math/bits"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// largestCached is the size above which slabs are sized to the page and unmapped when freed.
	largestCached = 2 << 20
	// cacheLife is how long a cached slab may go unused before it returns to the kernel.
	cacheLife = 5 * time.Second
	// heapStep is the granularity at which charged heap bytes are announced.
	heapStep = 1 << 20
)

var pageSize = os.Getpagesize()

// SlabSize returns the bytes that an allocation of n is given and charged: at least a page, and at
// most a quarter more than that once past four pages.
func SlabSize(n int) int {
	step := pageSize
	if n > 4*pageSize && n <= largestCached {
		step = 1 << (bits.Len(uint(n-1)) - 3)
	}
	return max((n+step-1)/step*step, pageSize)
}

// Pool maps slabs and caches freed ones. They lie outside the Go heap because the collector lets
// freed memory pile up to several times what is in use. It is safe for concurrent use.
type Pool struct {
	onHeap func(int64)

	mu                 sync.Mutex
	capacity           int64 // the sum of the budgets
	live, cached, heap int64
	announced          int64
	free               map[int][]*slab // by size, latest last
	unused             int64           // the least that cached has been since the last sweep
	sweeping           bool
}

// NewPool returns a pool with no budgets. If onHeap is not nil it is told, to within a few MiB and
// never too low, how many charged bytes live on the Go heap. It must not call back into the pool.
func NewPool(onHeap func(charged int64)) *Pool {
	return &Pool{onHeap: onHeap, free: map[int][]*slab{}}
}

func (p *Pool) grow(n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.capacity += n
	p.trim()
}

func (p *Pool) addHeap(n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heap += n
	p.trim()
	if p.onHeap != nil && (p.heap > p.announced || p.heap < p.announced-3*heapStep) {
		p.announced = (p.heap/heapStep + 1) * heapStep
		p.onHeap(p.announced)
	}
}

func (p *Pool) take(size int) *slab {
	p.mu.Lock()
	p.live += int64(size)
	if s := p.pop(size); s != nil {
		p.mu.Unlock()
		return s
	}
	p.trim()
	p.mu.Unlock()
	bytes, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		// Like the Go heap, which would fail next, we cannot go on without address space.
		panic(fmt.Sprintf("accounting: mapping %d bytes: %v", size, err))
	}
	avoidHugePages(bytes)
	return &slab{bytes: bytes}
}

func (p *Pool) put(s *slab) {
	poison(s.bytes)
	size := len(s.bytes)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.live -= int64(size)
	if size > largestCached {
		unmap(s)
		return
	}
	p.cached += int64(size)
	p.free[size] = append(p.free[size], s)
	p.trim()
	if !p.sweeping {
		p.scheduleSweep()
	}
}

func (p *Pool) pop(size int) *slab {
	list := p.free[size]
	if len(list) == 0 {
		return nil
	}
	s := list[len(list)-1]
	p.free[size] = list[:len(list)-1]
	p.cached -= int64(size)
	p.unused = min(p.unused, p.cached)
	return s
}

// trim makes the cache give way to charged bytes.
func (p *Pool) trim() { p.shrinkCache(p.capacity - p.live - p.heap) }

func (p *Pool) shrinkCache(target int64) {
	if p.cached <= max(target, 0) {
		return
	}
	for size := range p.free {
		for p.cached > target && len(p.free[size]) > 0 {
			unmap(p.pop(size))
		}
	}
}

func (p *Pool) scheduleSweep() {
	p.sweeping, p.unused = true, p.cached
	time.AfterFunc(cacheLife, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.shrinkCache(p.cached - p.unused)
		p.sweeping = false
		if p.cached > 0 {
			p.scheduleSweep()
		}
	})
}

func unmap(s *slab) {
	// Unmapping fails if it would split a region past the kernel's limit on their number.
	// The pages can still be given back.
	if unix.Munmap(s.bytes) != nil {
		_ = unix.Madvise(s.bytes, unix.MADV_DONTNEED)
	}
}
