package socket

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// listener accepts bare descriptors, which the Go runtime's poller then knows nothing of.
type listener struct {
	address net.Addr
	file    *os.File
	raw     syscall.RawConn
}

// accepted is a connection that has been accepted, and is not yet served.
type accepted struct {
	fd   int
	peer netip.AddrPort
}

func listen(ctx context.Context, address string, receiveBuffer int) (*listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		// Connections inherit these. Keep-alives find the peers that have vanished.
		return Control(raw, func(fd int) error {
			return errors.Join(SetReceiveBuffer(fd, receiveBuffer),
				unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
				unix.SetsockoptInt(fd, unix.IPPROTO_TCP, tcpKeepIdle, int(keepAliveAfter.Seconds())),
				unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
		})
	}}
	config.SetMultipathTCP(false) // whose sockets do not pass all of those on
	inner, err := config.Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer inner.Close()
	l := &listener{address: inner.Addr()}
	l.file, err = inner.(*net.TCPListener).File()
	if err != nil {
		return nil, err
	}
	l.raw, err = l.file.SyscallConn()
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

const keepAliveAfter = 2 * time.Minute

// Control calls use with the socket's descriptor.
func Control(raw syscall.RawConn, use func(fd int) error) (err error) {
	closed := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	if closed != nil {
		return closed
	}
	return err
}

// SetReceiveBuffer sets a socket's buffer, unless size is 0.
func SetReceiveBuffer(fd, size int) error {
	if size == 0 {
		return nil
	}
	return os.NewSyscallError("setting receive_buffer", unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, size))
}

// ListenError says what to do about a failure to listen.
func ListenError(address string, err error) error {
	advice := ""
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		err = unix.EADDRINUSE
		advice = "; stop what is using it, or change listen"
	case errors.Is(err, unix.EACCES):
		err = unix.EACCES
		advice = "; a port below 1024 needs root or CAP_NET_BIND_SERVICE"
	case errors.Is(err, unix.EADDRNOTAVAIL):
		err = unix.EADDRNOTAVAIL
		advice = "; listen must name an address of this machine"
	}
	return fmt.Errorf("cannot listen on %s: %w%s", address, err, advice)
}

// await waits until a connection is pending, and reports whether one was already. ok is false once
// the listener is interrupted.
func (l *listener) await() (already, ok bool) {
	polls := 0
	err := l.raw.Read(func(fd uintptr) bool {
		polls++
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return n > 0 || err != nil
	})
	return polls == 1, err == nil
}

func (l *listener) interrupt() { _ = l.file.SetReadDeadline(time.Unix(1, 0)) }

// accept returns a pending connection, or EAGAIN.
func (l *listener) accept() (accepted, error) {
	for {
		var fd int
		var address unix.Sockaddr
		err := Control(l.raw, func(listening int) (err error) {
			fd, address, err = accept(listening)
			return err
		})
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ECONNABORTED) {
			return accepted{fd: fd, peer: PeerOf(address)}, err
		}
	}
}

// PeerOf converts an IPv4 or IPv6 address.
func PeerOf(address unix.Sockaddr) (peer netip.AddrPort) {
	switch address := address.(type) {
	case *unix.SockaddrInet4:
		peer = netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port))
	case *unix.SockaddrInet6:
		peer = netip.AddrPortFrom(netip.AddrFrom16(address.Addr).Unmap(), uint16(address.Port))
	}
	return peer
}

func (l *listener) close() { _ = l.file.Close() } // which may have been done already

// backlog returns how many connections wait to be accepted, given that at least one does.
func (l *listener) backlog() int {
	waiting := 1
	_ = l.raw.Control(func(fd uintptr) { waiting = max(waiting, acceptQueueLength(int(fd))) }) // it fails only once closed
	return waiting
}
