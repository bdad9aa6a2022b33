package engine

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// tally counts by reason. It is safe for concurrent use.
type tally[Reason comparable] struct {
	mu     sync.Mutex
	counts map[Reason]int64
}

func (t *tally[Reason]) add(reason Reason, n int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[Reason]int64{}
	}
	t.counts[reason] += n
}

func (t *tally[Reason]) snapshot() map[Reason]int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts)
}

// HistogramBounds are the upper bounds of a [Histogram]'s buckets, in seconds.
var HistogramBounds = [...]float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5}

// Histogram counts durations.
type Histogram struct {
	// Buckets are cumulative, and Count includes what is above the last bound.
	Buckets [len(HistogramBounds)]uint64
	Count   uint64
	Seconds float64
}

type histogram struct {
	mu     sync.Mutex
	counts Histogram
}

func (h *histogram) observe(d time.Duration) {
	first, _ := slices.BinarySearch(HistogramBounds[:], d.Seconds())
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts.Count++
	h.counts.Seconds += d.Seconds()
	for i := first; i < len(HistogramBounds); i++ {
		h.counts.Buckets[i]++
	}
}

func (h *histogram) snapshot() Histogram {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.counts
}
