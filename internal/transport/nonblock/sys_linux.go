package nonblock

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Read is unix.Read.
func Read(fd int, p []byte) (int, error) { return transfer(unix.SYS_READ, fd, p) }

func write(fd int, p []byte) (int, error) { return transfer(unix.SYS_WRITE, fd, p) }

func transfer(call uintptr, fd int, p []byte) (int, error) {
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}
