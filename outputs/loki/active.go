package loki

import (
	"hash/maphash"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
)

const (
	// idleAfter is when Loki, by default, stops counting a stream without entries as active.
	idleAfter = 30 * time.Minute
	// streamCharge covers a stream's place in the map.
	streamCharge = 40
)

// activeStreams caps the streams that an output has in use, so that a label with ever new values cannot
// take a tenant to Loki's own limit. There, Loki would refuse every request with a new stream.
type activeStreams struct {
	limit      int
	memory     *accounting.Account
	overflowed atomic.Int64 // events

	mu       sync.Mutex
	seed     maphash.Seed
	began    time.Time
	lastUsed map[uint64]time.Duration // since began, by the hash of the stream's key
	swept    time.Duration
}

// admit reports whether a stream is active, or can become so.
func (a *activeStreams) admit(key string, at time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.lastUsed == nil {
		a.seed = maphash.MakeSeed()
		a.began = at
		a.lastUsed = map[uint64]time.Duration{}
	}
	now := at.Sub(a.began)
	if now-a.swept > time.Minute {
		before := len(a.lastUsed)
		maps.DeleteFunc(a.lastUsed, func(_ uint64, used time.Duration) bool { return now-used > idleAfter })
		a.memory.Release((before-len(a.lastUsed))*streamCharge, accounting.Pinned)
		a.swept = now
	}
	hash := maphash.String(a.seed, key)
	if _, active := a.lastUsed[hash]; !active {
		// The streams stay for long, so they keep within the floor, and leave most of it to the requests.
		if n := len(a.lastUsed); n >= a.limit || int64(n*streamCharge) >= a.memory.Usage().Floor/4 {
			return false
		}
		_ = a.memory.Reserve(streamCharge, accounting.Pinned|accounting.Overdraft)
	}
	a.lastUsed[hash] = now
	return true
}

func (a *activeStreams) count() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.lastUsed)
}

func (a *activeStreams) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.memory.Release(len(a.lastUsed)*streamCharge, accounting.Pinned)
	a.lastUsed = nil
}
