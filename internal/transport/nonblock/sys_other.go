//go:build !linux

package nonblock

import "golang.org/x/sys/unix"

// Read is unix.Read.
func Read(fd int, p []byte) (int, error) { return unix.Read(fd, p) }

func write(fd int, p []byte) (int, error) { return unix.Write(fd, p) }
