package socket

import "sync/atomic"

// No one receive buffer suits every load. A few fast senders need large ones, and thousands of
// those would exhaust the kernel's memory for TCP, at which it drops packets and everything crawls.
// So unless receive_buffer is set, the process has a few large buffers and the rest are small.
const (
	largeBuffer  = 1 << 20
	smallBuffer  = 64 << 10
	largeBuffers = 16
)

// largeInUse counts the process's connections that have a large buffer.
var largeInUse atomic.Int32

// bufferChooser sizes one listener's connections. A connection inherits the listener's size, and
// that fixes its window scale, so it can be made smaller once accepted but not larger.
type bufferChooser struct {
	listener *listener
	fixed    bool // by receive_buffer
	large    bool // the listener's size
}

// offer sets what the next connections inherit. While they must wait in the backlog, where nothing
// counts them, that is small.
func (b *bufferChooser) offer(accepting bool) {
	large := accepting && largeInUse.Load() < largeBuffers
	if b.fixed || large == b.large {
		return
	}
	size := smallBuffer
	if b.large = large; large {
		size = largeBuffer
	}
	// Failing leaves the other size, which works too.
	_ = Control(b.listener.raw, func(fd int) error { return SetReceiveBuffer(fd, size) })
}

// choose reports whether a new connection keeps a large buffer, which it must then give back.
func (b *bufferChooser) choose(fd int) (large bool) {
	if b.fixed {
		return false
	}
	if b.large {
		if largeInUse.Add(1) <= largeBuffers {
			return true
		}
		largeInUse.Add(-1)
	}
	_ = SetReceiveBuffer(fd, smallBuffer) // it may have come while the listener's was large
	return false
}
