//go:build !linux

package resident

import "os"

// KeepSmall does nothing on this system.
func KeepSmall() {}

// DropBinary does nothing on this system.
func DropBinary() {}

// StartChild calls start.
func StartChild(start func() error) error { return start() }

// Binary returns the size of the binary's file, or 0 if that cannot be found.
func Binary() int64 {
	path, err := os.Executable()
	if err != nil {
		return 0
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
