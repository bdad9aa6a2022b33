// Package nonblock reads and writes descriptors that are in non-blocking mode.
//
// A call that moves a large buffer takes long enough for the Go scheduler to suspect that it blocks,
// and to wake another thread to take over. These calls cannot block, so on Linux it is not told.
package nonblock

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Conn is a TCP connection whose writes are made that way.
type Conn struct{ *net.TCPConn }

// Write is that of net.Conn: it waits for room, until the write deadline.
func (c Conn) Write(p []byte) (written int, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, err
	}
	var failure error
	err = raw.Write(func(fd uintptr) (done bool) {
		for written < len(p) && failure == nil {
			switch n, err := write(int(fd), p[written:]); {
			case err == nil:
				written += n
			case errors.Is(err, unix.EAGAIN):
				return false
			case !errors.Is(err, unix.EINTR):
				failure = os.NewSyscallError("write", err)
			}
		}
		return true
	})
	return written, errors.Join(err, failure)
}
