package socket

import (
	"syscall"

	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"
)

const (
	ioctlUnread = 0x4004667F // FIONREAD
	tcpKeepIdle = unix.TCP_KEEPALIVE
)

// accept relies on the listener's O_NONBLOCK being inherited, as it is on macOS.
func accept(listener int) (int, unix.Sockaddr, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, address, err := unix.Accept(listener)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return fd, address, err
}

// widenWindow has nothing to do, since macOS has no clamp on the window.
func widenWindow(int, int) {}

// unacknowledged returns how many written bytes the peer's kernel has yet to acknowledge.
func unacknowledged(fd int) (int, error) {
	return unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NWRITE)
}

// isOnlyData reports whether the poller has announced ordinary data, and no end or error with it.
func isOnlyData(_ netpoll.IOEvent, flags netpoll.IOFlags) bool {
	return flags&(unix.EV_EOF|unix.EV_ERROR|unix.EV_OOBAND) == 0
}

// acceptQueueLength returns 0, since macOS does not tell.
func acceptQueueLength(int) int { return 0 }
