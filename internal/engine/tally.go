package engine

import (
	"maps"
	"slices"
	"strings"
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

// Occurrences counts something that goes wrong, and describes the latest time that it did.
type Occurrences struct {
	Count  int64
	Last   time.Time
	Detail string
}

// occurrenceTally is a tally that remembers the latest occurrence of each reason.
type occurrenceTally[Reason comparable] struct {
	mu       sync.Mutex
	byReason map[Reason]Occurrences
}

func (t *occurrenceTally[Reason]) add(reason Reason, n int64, detail string) {
	const maxDetail = 512
	if len(detail) > maxDetail {
		detail = strings.Clone(detail[:maxDetail])
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byReason == nil {
		t.byReason = map[Reason]Occurrences{}
	}
	t.byReason[reason] = Occurrences{Count: t.byReason[reason].Count + n, Last: time.Now(), Detail: detail}
}

func (t *occurrenceTally[Reason]) snapshot() map[Reason]Occurrences {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.byReason)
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
