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

// wire is a non-blocking descriptor as a net.Conn. During a handshake its calls wait. Afterwards
// they fail with EAGAIN, which crypto/tls takes as temporary, so TLS too is read on the event loop.
type wire struct {
	fd       int
	received int64
	// consumed is how many of the bytes received are known to have been passed on. It lags only
	// under TLS, which reads ahead, and asks for more only once it has passed on every whole record.
	consumed int64

	readable chan struct{} // nil after the handshake
	deadline time.Time
}

func (w *wire) Read(p []byte) (int, error) {
	w.consumed = w.received
	for {
		n, err := nonblock.Read(w.fd, p)
		switch {
		case n > 0:
			w.received += int64(n)
			return n, nil
		case err == nil:
			return 0, io.EOF
		case errors.Is(err, unix.EINTR):
		case !errors.Is(err, unix.EAGAIN) || w.readable == nil:
			return 0, err
		default:
			select {
			case <-w.readable:
			case <-time.After(time.Until(w.deadline)):
				return 0, os.ErrDeadlineExceeded
			}
		}
	}
}

func (w *wire) Write(p []byte) (written int, err error) {
	for written < len(p) {
		n, err := unix.Write(w.fd, p[written:])
		switch {
		case err == nil:
			written += n
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN) && w.readable != nil && time.Now().Before(w.deadline):
			time.Sleep(writeRetry)
		default:
			return written, err
		}
	}
	return written, nil
}

func (w *wire) signal() {
	select {
	case w.readable <- struct{}{}:
	default:
	}
}

// interrupt makes reads and writes fail, and keeps the descriptor's number taken.
func (w *wire) interrupt() {
	_ = unix.Shutdown(w.fd, unix.SHUT_RDWR) // it fails only if the peer has done as much
	w.signal()
}

func (w *wire) unread() int { return Unread(w.fd) }

// Unread returns how many bytes the kernel holds for a socket or a pipe, or 0 if it will not say.
func Unread(fd int) int {
	n, _ := unix.IoctlGetInt(fd, ioctlUnread)
	return n
}

// The rest of net.Conn is of no use to crypto/tls here: the descriptor is its Conn's to close.

func (*wire) Close() error                     { return nil }
func (*wire) LocalAddr() net.Addr              { return new(net.TCPAddr) }
func (*wire) RemoteAddr() net.Addr             { return new(net.TCPAddr) }
func (*wire) SetDeadline(time.Time) error      { return nil }
func (*wire) SetReadDeadline(time.Time) error  { return nil }
func (*wire) SetWriteDeadline(time.Time) error { return nil }
