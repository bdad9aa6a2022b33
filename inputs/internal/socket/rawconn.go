package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/internal/transport/nonblock"
)

// writeRetry is how long a handshake waits for room to write. That takes a certificate chain larger
// than a socket's buffer, which is too rare to watch every connection for.
const writeRetry = 10 * time.Millisecond

// rawConn is a non-blocking descriptor as a net.Conn. During a handshake its calls wait. Afterwards
// they fail with EAGAIN instead, so that they can be made on the event loop.
type rawConn struct {
	fd       int
	received int64
	// A read that does not fill its buffer has emptied the socket, and the poller will announce more. So the
	// next read can be answered without a system call, unless the poller has announced more than data.
	emptied, mayHaveEnded bool

	// readable is signalled by the loop during a handshake, and is nil afterwards.
	readable chan struct{}
	deadline time.Time // of the handshake
}

func (r *rawConn) inHandshake() bool { return r.readable != nil }

func (r *rawConn) Read(p []byte) (int, error) {
	if r.emptied {
		r.emptied = false
		return 0, unix.EAGAIN
	}
	for {
		n, err := nonblock.Read(r.fd, p)
		switch {
		case n > 0:
			r.received += int64(n)
			r.emptied = !r.inHandshake() && n < len(p) && !r.mayHaveEnded
			return n, nil
		case err == nil:
			return 0, io.EOF
		case errors.Is(err, unix.EINTR):
		case !errors.Is(err, unix.EAGAIN) || !r.inHandshake():
			return 0, err
		default:
			select {
			case <-r.readable:
			case <-time.After(time.Until(r.deadline)):
				return 0, os.ErrDeadlineExceeded
			}
		}
	}
}

func (r *rawConn) Write(p []byte) (written int, err error) {
	for written < len(p) {
		n, err := unix.Write(r.fd, p[written:])
		switch {
		case err == nil:
			written += n
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN) && r.inHandshake() && time.Now().Before(r.deadline):
			time.Sleep(writeRetry)
		default:
			return written, err
		}
	}
	return written, nil
}

func (r *rawConn) signal() {
	select {
	case r.readable <- struct{}{}:
	default:
	}
}

// interrupt makes reads and writes fail, and keeps the descriptor's number taken.
func (r *rawConn) interrupt() {
	_ = unix.Shutdown(r.fd, unix.SHUT_RDWR) // it fails only if the peer has done as much
	r.signal()
}

func (r *rawConn) unread() int { return Unread(r.fd) }

// Unread returns how many bytes the kernel holds for a socket or a pipe, or 0 if it will not say.
func Unread(fd int) int {
	n, _ := unix.IoctlGetInt(fd, ioctlUnread)
	return n
}

// The rest of net.Conn is of no use to crypto/tls here: the descriptor is its Conn's to close.

func (*rawConn) Close() error                     { return nil }
func (*rawConn) LocalAddr() net.Addr              { return new(net.TCPAddr) }
func (*rawConn) RemoteAddr() net.Addr             { return new(net.TCPAddr) }
func (*rawConn) SetDeadline(time.Time) error      { return nil }
func (*rawConn) SetReadDeadline(time.Time) error  { return nil }
func (*rawConn) SetWriteDeadline(time.Time) error { return nil }
