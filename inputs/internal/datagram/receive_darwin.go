package datagram

import (
	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/inputs/internal/socket"
)

const bufferFactor = 1

// receiver reads one datagram at a time, since macOS has no recvmmsg.
type receiver struct{}

func (receiver) receive(fd int, buffer []byte, into []datagram) (int, error) {
	n, from, err := unix.Recvfrom(fd, buffer[:slotSize], 0)
	if err != nil {
		return 0, err
	}
	into[0] = datagram{payload: buffer[:n], peer: socket.PeerOf(from)}
	return 1, nil
}

// overflowed reports false, since macOS counts drops only for the whole machine.
func overflowed(int) (uint32, bool) { return 0, false }
