package socket

import "golang.org/x/sys/unix"

const (
	ioctlUnread = unix.SIOCINQ
	tcpKeepIdle = unix.TCP_KEEPIDLE
)

func accept(listener int) (int, unix.Sockaddr, error) {
	return unix.Accept4(listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
}

// widenWindow lets a connection's window follow a buffer that has grown since the handshake.
func widenWindow(fd, size int) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_WINDOW_CLAMP, size)
}

// unacknowledged returns how many written bytes the peer's kernel has yet to acknowledge.
func unacknowledged(fd int) (int, error) { return unix.IoctlGetInt(fd, unix.SIOCOUTQ) }
