package httpserver

import "syscall"

// widenWindow lets a connection's window follow a buffer that has grown since the handshake.
func widenWindow(fd, size int) {
	_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_WINDOW_CLAMP, size)
}
