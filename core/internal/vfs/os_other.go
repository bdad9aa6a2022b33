//go:build !linux

package vfs

import "errors"

// Sync is that of os.File, which on macOS flushes the drive's cache too.

func (osFile) Allocate(_, _ int64) error { return errors.ErrUnsupported }

func (f osFile) WritePairAt(head, body []byte, offset int64) error {
	return f.finishPair(head, body, offset, 0)
}
