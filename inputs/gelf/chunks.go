package gelf

import (
	"bytes"
	"container/list"
	"errors"
	"net/netip"

	"github.com/pipeline/pipeline/core/accounting"
)

// A chunk starts with 0x1e 0x0f, eight bytes that identify its message, its index, and the message's
// count of chunks.
const (
	chunkHeader = 12
	maxChunks   = 128
	// maxAge is the seconds within which all of a message's chunks must come.
	maxAge = 5

	// What is charged for a message, and for each of its chunks, beside their bytes.
	messageCharge = 320
	chunkCharge   = 32
	// mostOverdrawn is a message of the usual chunks of 8 KiB, which can so be finished in a full account.
	mostOverdrawn = maxChunks * 10 << 10
)

var errBadChunk = errors.New("a chunk's header is cut short, or its numbers are wrong")

func isChunk(datagram []byte) bool { return bytes.HasPrefix(datagram, []byte{0x1e, 0x0f}) }

// messageKey has no port, since some senders open a socket for each chunk.
type messageKey struct {
	sender netip.Addr
	id     [8]byte
}

// chunked is a message whose chunks are arriving.
type chunked struct {
	key     messageKey
	chunks  [][]byte
	missing int
	charge  int
	began   int // the reassembler's clock
	place   *list.Element
}

// reassembler keeps unfinished messages. When they take too much memory, the oldest are given up.
type reassembler struct {
	memory *accounting.Account
	lost   func()

	messages map[messageKey]*chunked
	order    *list.List // of *chunked, the oldest first
	charged  int
	clock    int // seconds
}

func newReassembler(memory *accounting.Account, lost func()) reassembler {
	return reassembler{memory: memory, lost: lost, messages: map[messageKey]*chunked{}, order: list.New()}
}

// add takes a chunk. If that completes its message it returns the message, which the caller must remove.
func (r *reassembler) add(chunk []byte, sender netip.Addr) (*chunked, error) {
	if len(chunk) < chunkHeader {
		return nil, errBadChunk
	}
	key := messageKey{sender, [8]byte(chunk[2:10])}
	index, count, payload := int(chunk[10]), int(chunk[11]), chunk[chunkHeader:]
	m := r.messages[key]
	switch {
	case index >= count, count > maxChunks, m != nil && count != len(m.chunks):
		return nil, errBadChunk
	case m != nil && m.chunks[index] != nil:
		return nil, nil // a repeat
	}
	charge := len(payload) + len(payload)/4 // the heap rounds sizes up
	if m == nil {
		charge += messageCharge + count*chunkCharge
		m = &chunked{key: key, chunks: make([][]byte, count), missing: count, began: r.clock}
		m.place = r.order.PushBack(m)
		r.messages[key] = m
	}
	if !r.reserve(charge, m) {
		return nil, nil
	}
	m.chunks[index] = append([]byte{}, payload...)
	m.missing--
	if m.missing > 0 {
		return nil, nil
	}
	return m, nil
}

// reserve charges more to a message. It reports false if that message had to be given up for it.
func (r *reassembler) reserve(charge int, m *chunked) bool {
	for !r.tryReserve(charge) {
		oldest := r.order.Front().Value.(*chunked)
		r.drop(oldest)
		if oldest == m {
			return false
		}
	}
	m.charge += charge
	r.charged += charge
	return true
}

// tryReserve leaves half of what may be pinned to the pipeline's connections.
func (r *reassembler) tryReserve(charge int) bool {
	total := int64(r.charged + charge)
	if total > r.memory.Usage().Max/4 {
		return false
	}
	use := accounting.Pinned
	if total <= mostOverdrawn {
		use |= accounting.Overdraft
	}
	return r.memory.Reserve(charge, use) == nil
}

func (r *reassembler) remove(m *chunked) {
	delete(r.messages, m.key)
	r.order.Remove(m.place)
	r.charged -= m.charge
	r.memory.Release(m.charge, accounting.Pinned)
}

func (r *reassembler) drop(m *chunked) {
	r.remove(m)
	r.lost()
}

// tick lets a second pass.
func (r *reassembler) tick() {
	r.clock++
	r.dropBefore(r.clock - maxAge)
}

func (r *reassembler) dropAll() { r.dropBefore(r.clock + 1) }

func (r *reassembler) dropBefore(second int) {
	for r.order.Len() > 0 {
		oldest := r.order.Front().Value.(*chunked)
		if oldest.began >= second {
			return
		}
		r.drop(oldest)
	}
}
