package vfs

import "golang.org/x/sys/unix"

func (f osFile) Sync() error { return f.control("sync", unix.Fdatasync) }

func (f osFile) Allocate(offset, length int64) error {
	return f.control("allocate", func(fd int) error { return unix.Fallocate(fd, 0, offset, length) })
}

func (f osFile) WritePairAt(head, body []byte, offset int64) error {
	var n int
	err := f.control("write", func(fd int) (err error) {
		n, err = unix.Pwritev(fd, [][]byte{head, body}, offset)
		return err
	})
	if err != nil {
		return err
	}
	return f.finishPair(head, body, offset, n)
}
