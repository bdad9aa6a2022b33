package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	maxWindow = 32 << 20
	// windowPerFetch is how much window allows one more response to be under way or in hand.
	windowPerFetch = 2560 << 10
	// leastFetch is enough to make progress: a broker sends its first batch whatever the size.
	leastFetch = 1 << 10
)

var (
	errWindowFull    = errors.New("other records fill the fetch window")
	errBatchTooLarge = errors.New("the batch is too large")
)

// window is the memory of fetched records: the responses, and one buffer to inflate a batch in.
// One goroutine uses it.
//
// It is pinned, since only more room for events can empty it. A part is reserved for good, and it
// borrows up to what the account lets be pinned.
type window struct {
	memory *accounting.Account
	base   int
	slots  int // how many responses may be under way or in hand

	reserved  int
	used      int // by all of the following, and by what reserve has granted
	responses int
	buffer    []byte
	inflater  inflater
}

func openWindow(memory *accounting.Account) *window {
	usage := memory.Usage()
	base := int(max(min(usage.Floor/2, (usage.Max/2-usage.Pinned)/2, maxWindow), 0))
	// The floor may be lent out just after a reload, and an input cannot wait for it.
	_ = memory.Reserve(base, accounting.Pinned|accounting.Overdraft)
	return &window{memory: memory, base: base, reserved: base, slots: max(base/windowPerFetch, 1)}
}

func (w *window) close() { w.memory.Release(w.reserved, accounting.Pinned) }

// largestResponse bounds what a broker's first batch can add to a fetch.
func (w *window) largestResponse() int32 {
	const least, most = 2 << 20, 1 << 30
	return int32(min(max(w.memory.Usage().Max/2, least), most))
}

// fetchSize is how many bytes to ask for. Responses get half the base, or what the buffer leaves of it.
func (w *window) fetchSize() int {
	share := max(min(w.base/2, w.base-cap(w.buffer)), w.base/8)
	return max(share/w.slots, leastFetch)
}

// room returns how many more bytes the window may come to hold.
func (w *window) room() int {
	usage := w.memory.Usage()
	return w.reserved - w.used + int(max(usage.Room/2-usage.Pinned, 0))
}

// stretch makes the reservation cover n more bytes, if the account allows.
func (w *window) stretch(n int, use accounting.Use) bool {
	short := w.used + n - w.reserved
	if short <= 0 {
		return true
	}
	if n > w.room() || w.memory.Reserve(short, accounting.Pinned|use) != nil {
		return false
	}
	w.reserved += short
	return true
}

// addResponse counts the bytes of a response, which cannot be refused. Their charge stops at half the
// room, as the events that they are to become need the other half.
func (w *window) addResponse(n int) {
	w.stretch(min(n, w.room()), accounting.Overdraft)
	w.used += n
	w.responses += n
}

func (w *window) removeResponse(n int) {
	w.used -= n
	w.responses -= n
}

// limit returns the most that could be had for a batch of that size, were it fetched by itself.
func (w *window) limit(batchSize int) int { return w.room() + w.responses - batchSize }

// reserve grants n bytes for the sake of a batch, or says whether they can ever be had.
func (w *window) reserve(n, batchSize int) error {
	if w.stretch(n, accounting.Plain) {
		w.used += n
		return nil
	}
	if n > w.limit(batchSize) {
		return w.tooLarge(batchSize)
	}
	return errWindowFull
}

func (w *window) release(n int) { w.used -= n }

func (w *window) tooLarge(batchSize int) error {
	return fmt.Errorf("%w: its %s, once decompressed, need more than the %s available",
		errBatchTooLarge, sdk.Size(batchSize), sdk.Size(max(w.limit(batchSize), 0)))
}

// inflate returns a batch's records, which are valid until the next call. Most codecs do not say how
// large they are, so the buffer doubles until they fit.
func (w *window) inflate(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec == kgo.CodecNone {
		return src, nil
	}
	if w.buffer == nil {
		if err := w.growBuffer(len(src)); err != nil {
			return nil, err
		}
	}
	for {
		records, err := w.inflater.into(w.buffer, src, codec)
		if err == nil {
			return records, nil
		}
		if !errors.Is(err, errNoRoom) {
			return nil, fmt.Errorf("%w: %w", errDamaged, err)
		}
		if err := w.growBuffer(len(src)); err != nil {
			return nil, err
		}
	}
}

func (w *window) growBuffer(batchSize int) error {
	const smallest = 16 << 10
	tried := cap(w.buffer)
	w.dropBuffer()
	if tried >= w.limit(batchSize)-leastFetch {
		return w.tooLarge(batchSize)
	}
	size := min(max(2*tried, 2*batchSize, smallest), w.room())
	if size <= tried {
		return errWindowFull
	}
	if err := w.reserve(size, batchSize); err != nil {
		return err
	}
	w.buffer = make([]byte, 0, size)
	return nil
}

func (w *window) dropBuffer() {
	w.release(cap(w.buffer))
	w.buffer = nil
}

// crowdsConnections reports whether the window has borrowed, and pinned bytes are near their bound of
// half the room. It may do so for one large batch. If it kept those bytes, the pipeline could accept
// no connection.
func (w *window) crowdsConnections() bool {
	usage := w.memory.Usage()
	return w.reserved > w.base && usage.Pinned > usage.Room/8*3
}

// shrink gives back what the window has borrowed and is not using.
func (w *window) shrink() {
	w.dropBuffer()
	kept := max(w.base, w.used)
	if w.reserved > kept {
		w.memory.Release(w.reserved-kept, accounting.Pinned)
		w.reserved = kept
	}
}
