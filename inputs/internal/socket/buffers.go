package socket

import "sync/atomic"

// No one receive buffer suits every load. A few fast senders need large ones, and thousands of
// those would exhaust the kernel's memory for TCP, at which it drops packets and everything crawls.
// So unless receive_buffer is set, the process has a few large buffers and the rest are small.
//
// The listener's own is left alone, so that connections start with the kernel's usual buffer, which
// is about the small one, and a window scale that allows for growth. Shrinking a larger one would
// drop what was already on its way.
const (
	largeBuffer  = 1 << 20
	smallBuffer  = 64 << 10
	largeBuffers = 16
)

// largeInUse counts the process's connections that have a large buffer.
var largeInUse atomic.Int32

// chooseBuffer sizes a new connection's buffer. If it is large, the caller must give it back.
// A failure leaves the kernel's own choice, which works too.
func chooseBuffer(fd int) (large bool) {
	if largeInUse.Add(1) > largeBuffers {
		largeInUse.Add(-1)
		_ = SetReceiveBuffer(fd, smallBuffer)
		return false
	}
	_ = SetReceiveBuffer(fd, largeBuffer)
	widenWindow(fd, 2*largeBuffer)
	return true
}
