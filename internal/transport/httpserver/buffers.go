package httpserver

import (
	"net"
	"sync/atomic"
	"syscall"
)

// What a slowed sender has sent waits in the kernel, outside memory.limit, and left alone the kernel
// lets that grow to megabytes for each connection. So unless receive_buffer is set, every connection
// gets a small buffer, and a few that send large bodies move to a large one. Linux holds up to twice
// these sizes.
//
// Failures are ignored throughout: they leave the kernel's own choice, which works too.
const (
	smallBuffer = 64 << 10
	largeBuffer = 1 << 20
	// The process has a large buffer for each memoryPerLargeBuffer that a server's account may hold.
	memoryPerLargeBuffer = 4 << 20
	mostLargeBuffers     = 16
)

// largeBuffers counts the process's connections that have one.
var largeBuffers atomic.Int64

// sizeListenerBuffer applies receive_buffer. Connections inherit it, with a window scale to match.
func (s *Server) sizeListenerBuffer(_, _ string, socket syscall.RawConn) error {
	size := s.settings.ReceiveBuffer
	if size == nil || *size == 0 {
		return nil
	}
	return socket.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, int(*size))
	})
}

// limitBuffer keeps a new connection's buffer from growing.
func (c *Conn) limitBuffer() {
	if c.server.settings.ReceiveBuffer == nil {
		_ = c.raw.(*net.TCPConn).SetReadBuffer(smallBuffer)
	}
}

// growBuffer gives the connection a large buffer, if one is free. It keeps that until it closes,
// since shrinking a buffer drops what is already on its way.
func (c *Conn) growBuffer() {
	if c.hasLargeBuffer || c.server.settings.ReceiveBuffer != nil || c.isStream() {
		return
	}
	allowed := min(max(c.server.memory.Usage().Max/memoryPerLargeBuffer, 1), mostLargeBuffers)
	if largeBuffers.Add(1) > allowed {
		largeBuffers.Add(-1)
		return
	}
	c.hasLargeBuffer = true
	tcp := c.raw.(*net.TCPConn)
	_ = tcp.SetReadBuffer(largeBuffer)
	if socket, err := tcp.SyscallConn(); err == nil {
		_ = socket.Control(func(fd uintptr) { widenWindow(int(fd), 2*largeBuffer) })
	}
}

func (c *Conn) releaseBuffer() {
	if c.hasLargeBuffer {
		largeBuffers.Add(-1)
	}
}
