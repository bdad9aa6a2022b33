package vfs

import (
	"io"
	"io/fs"
	"syscall"
	"time"
)

const blockSize = 512

// inode is a file's content, guarded by the mutex of its [Mem].
type inode struct {
	data     []byte       // what reads see
	disk     []byte       // what a power cut is sure to leave
	dirty    map[int]bool // the blocks that a sync would write
	modified time.Time
}

func resized(data []byte, size int) []byte {
	return append(data[:min(size, len(data))], make([]byte, max(0, size-len(data)))...)
}

func (n *inode) resize(size int) {
	n.touch(min(size, len(n.data)), len(n.data))
	n.data = resized(n.data, size)
}

func (n *inode) touch(from, to int) {
	n.modified = time.Now()
	for block := from / blockSize; from < to && block*blockSize < to; block++ {
		n.dirty[block] = true
	}
}

// writeBack copies one block to disk, as far as both reach.
func (n *inode) writeBack(disk []byte, block int) {
	if start := block * blockSize; start < min(len(disk), len(n.data)) {
		copy(disk[start:], n.data[start:min(start+blockSize, len(n.data))])
	}
}

type memFile struct {
	fs       *Mem
	name     string
	node     *inode
	writable bool
	closed   bool
}

func (f *memFile) do(op Op, operation func() error) error {
	return f.fs.do(op, f.name, func(string) error {
		switch {
		case f.closed:
			return fs.ErrClosed
		case !f.writable && op != OpRead:
			return syscall.EBADF
		}
		return operation()
	})
}

// grow extends the file towards size, as far as the disk has room.
func (f *memFile) grow(size int64) error {
	have := int64(len(f.node.data))
	if size <= have {
		return nil
	}
	free := max(0, f.fs.capacity-f.fs.used())
	f.node.resize(int(have + min(free, size-have)))
	if free < size-have {
		return syscall.ENOSPC
	}
	return nil
}

func (f *memFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.do(OpRead, func() error {
		n = copy(p, f.node.data[min(offset, int64(len(f.node.data))):])
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *memFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.do(OpWrite, func() error {
		err := f.grow(offset + int64(len(p)))
		n = copy(f.node.data[min(offset, int64(len(f.node.data))):], p)
		f.node.touch(int(offset), int(offset)+n)
		return err
	})
	return n, err
}

func (f *memFile) WritePairAt(head, body []byte, offset int64) error {
	_, err := f.WriteAt(append(head[:len(head):len(head)], body...), offset)
	return err
}

func (f *memFile) Allocate(offset, length int64) error {
	return f.do(OpAllocate, func() error { return f.grow(offset + length) })
}

func (f *memFile) Truncate(size int64) error {
	return f.do(OpTruncate, func() error {
		f.node.resize(int(size))
		return nil
	})
}

func (f *memFile) Sync() error {
	err := f.do(OpSync, func() error {
		f.node.disk = resized(f.node.disk, len(f.node.data))
		for block := range f.node.dirty {
			f.node.writeBack(f.node.disk, block)
		}
		clear(f.node.dirty)
		return nil
	})
	if err != nil {
		// As in Linux, the blocks now pass for clean although they never reached the disk.
		f.fs.mu.Lock()
		clear(f.node.dirty)
		f.fs.mu.Unlock()
	}
	return err
}

func (f *memFile) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return pathError("close", f.name, fs.ErrClosed)
	}
	f.closed = true
	f.fs.open--
	return nil
}
