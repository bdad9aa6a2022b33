package kafka

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	maxWindow = 32 << 20
	// windowPerFetch is how much window allows one more fetch to run while records are decoded.
	windowPerFetch = 5 << 20
	// leastFetch is enough to make progress: a broker sends its first batch whatever the size.
	leastFetch = 1 << 10
)

var (
	errWindowFull    = errors.New("earlier batches fill the fetch window")
	errBatchTooLarge = errors.New("the batch is too large")
)

// isResponseTooLarge goes by the text, as the client does not export that error.
func isResponseTooLarge(err error) bool { return strings.Contains(err.Error(), "BrokerMaxReadBytes") }

// window is the memory of fetched records: responses, inflated batches and the client's views of them.
//
// The client inflates a whole response at once, and only the compressed size can be asked for. So
// the window sizes each fetch by what the last ones grew to, and refuses to inflate a batch for which
// it has no room. The client then keeps the batches before that one, and fetches the rest again.
//
// It is pinned, since only more room for events can empty it. A part is reserved for good, and it
// borrows up to what the account lets be pinned.
type window struct {
	memory  *accounting.Account
	base    int
	fetches int // how many may be under way or waiting; 0 is one, and only during a poll

	mu       sync.Mutex
	reserved int
	used     int   // by the records that are being decoded, and by fresh
	fresh    tally // since the last take
	inflated int   // batches in used
	size     int   // of the next fetch
	inflater inflater
}

// tally is what some fetches take.
type tally struct {
	bytes    int
	inflated int // batches
	// Of the batches that were kept: their size as fetched, and all that they came to.
	compressed, cost int
}

func openWindow(memory *accounting.Account) *window {
	usage := memory.Usage()
	base := int(max(min(usage.Floor/2, (usage.Max/2-usage.Pinned)/2, maxWindow), 0))
	_ = memory.Reserve(base, accounting.Pinned|accounting.Overdraft)
	return &window{memory: memory, base: base, reserved: base, fetches: base / windowPerFetch, size: leastFetch}
}

func (w *window) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.memory.Release(w.reserved, accounting.Pinned)
	w.memory = nil // a fetch may still be ending
}

func (w *window) options() []kgo.Opt {
	const leastResponse, mostResponse = 2 << 20, 1 << 30
	return []kgo.Opt{
		kgo.WithDecompressor(w),
		kgo.WithHooks(w),
		kgo.WithPools(&w.inflater.recycler),
		kgo.MaxConcurrentFetches(w.fetches),
		kgo.FetchMaxBytes(leastFetch),
		kgo.FetchMaxPartitionBytes(leastFetch),
		kgo.BrokerMaxReadBytes(int32(min(max(w.memory.Usage().Max/2, leastResponse), mostResponse))),
	}
}

// take is called after a poll. It returns what to release once those records are decoded, and how
// many bytes to fetch from now on.
func (w *window) take() (held tally, fetchSize int32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	held, w.fresh = w.fresh, (tally{})
	if held.cost > 0 {
		// A poll takes every fetch that is waiting, and as many can follow before the next.
		share := w.base * 3 / 4 / max(2*w.fetches, 1)
		fitting := int(int64(share) * int64(held.compressed) / int64(held.cost))
		w.size = max(min(fitting, 4*w.size), leastFetch)
	}
	return held, int32(w.size)
}

func (w *window) release(held tally, idle bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.used, w.inflated = w.used-held.bytes, w.inflated-held.inflated
	if kept := max(w.base, w.used); idle && w.reserved > kept {
		w.memory.Release(w.reserved-kept, accounting.Pinned)
		w.reserved = kept
	}
}

// room returns how many more bytes the window may come to hold.
func (w *window) room() int {
	if w.memory == nil {
		return 0
	}
	usage := w.memory.Usage()
	return w.reserved - w.used + int(max(usage.Room/2-usage.Pinned, 0))
}

// stretch makes the reservation cover n more bytes, if the account allows.
func (w *window) stretch(n int, use accounting.Use) bool {
	short := w.used + n - w.reserved
	if short <= 0 {
		return true
	}
	if n > w.room() || w.memory == nil || w.memory.Reserve(short, accounting.Pinned|use) != nil {
		return false
	}
	w.reserved += short
	return true
}

// note counts bytes that the client has taken without asking. Their charge stops at half the room,
// as the events that they are to become need the other half.
func (w *window) note(n int) {
	w.stretch(min(n, w.room()), accounting.Overdraft)
	w.used += n
	w.fresh.bytes += n
}

// OnBrokerRead implements kgo.HookBrokerRead.
func (w *window) OnBrokerRead(_ kgo.BrokerMetadata, key int16, size int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.note(size)
	}
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (w *window) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	if batch.NumRecords == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fresh.compressed += recordsAt + batch.CompressedBytes
	w.fresh.cost += recordsAt + batch.CompressedBytes
	if batch.CompressionType == uint8(kgo.CodecNone) { // not dense, so this at most doubles it
		w.note(batch.NumRecords * recordCharge)
		w.fresh.cost += batch.NumRecords * recordCharge
	}
}

// Decompress implements kgo.Decompressor. It never waits: that would hold up a rebalance.
func (w *window) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec == kgo.CodecNone {
		return src, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	room := w.room()
	records, err := w.inflater.inflate(src, codec, room, func(n int) bool { return w.stretch(n, accounting.Plain) })
	cost := cap(records) + viewCost(records)
	switch {
	case err == nil && w.stretch(cost, accounting.Plain):
		w.note(cost)
		w.fresh.cost += cost
		w.fresh.inflated++
		w.inflated++
		return records, nil
	case err != nil && !errors.Is(err, errNoRoom):
		return nil, err
	}
	w.size = max(w.size/2, leastFetch)
	if w.inflated > 0 || errors.Is(err, errNoRoomYet) || err == nil && cost <= room {
		return nil, errWindowFull // the memory is held by records or events that will drain
	}
	return nil, fmt.Errorf("%w: its %s take more than the %s that can be had, once decoded", errBatchTooLarge, sdk.Size(len(src)), sdk.Size(room))
}
