package socket

import (
	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"
)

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

// isOnlyData reports whether the poller has announced ordinary data, and no end or error with it.
func isOnlyData(events netpoll.IOEvent, _ netpoll.IOFlags) bool { return events == unix.EPOLLIN }

// acceptQueueLength returns 0 if the kernel does not tell. For a listener, Linux gives it as tcpi_unacked.
func acceptQueueLength(listener int) int {
	info, err := unix.GetsockoptTCPInfo(listener, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	return int(info.Unacked)
}
