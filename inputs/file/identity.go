package file

import (
	"errors"
	"io/fs"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// sampleSize is how many bytes the head and the anchor are the hashes of. Saved positions depend on it.
const sampleSize = 1 << 10

// provenLength is how much must have been read from a file before its head and anchor prove what it is. Two
// files can well start with the same few lines.
const provenLength = 64 << 10

type inode struct{ device, number uint64 }

// fileInfo is what the filesystem says of a file. Times are Unix nanoseconds.
type fileInfo struct {
	inode
	born             int64 // 0 if it does not say
	size, modified   int64
	regular, deleted bool
}

func infoOf(s *unix.Stat_t, born int64) fileInfo {
	return fileInfo{
		inode: inode{uint64(s.Dev), s.Ino}, //nolint:unconvert // the type differs by system
		born:  born, size: s.Size, modified: s.Mtim.Nano(),
		regular: s.Mode&unix.S_IFMT == unix.S_IFREG, deleted: s.Nlink == 0,
	}
}

// isAbsent reports whether an error says that there is no file, and not that one cannot be reached.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ESTALE)
}

func (f *file) inode() inode { return inode{f.Device, f.Inode} }

// is reports whether info is of the file's inode, and not of a later use of its number.
func (f *file) is(info fileInfo) bool {
	return f.inode() == info.inode && (f.Born == info.born || f.Born == 0 || info.born == 0)
}

// content is the bytes of a file, after decompression.
type content interface {
	// head returns the first sampleSize bytes, or all if there are fewer, in the buffer or elsewhere.
	head(buffer *[sampleSize]byte) ([]byte, error)
	// readAt fills the buffer, unless the content ends first.
	readAt(buffer []byte, offset int64) (int, error)
}

// descriptor is the content of a file that is not compressed.
type descriptor int

const closed descriptor = -1

// openPath never waits, as it would for a named pipe that has taken a file's place.
func openPath(path string) (descriptor, fileInfo, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return closed, fileInfo{}, err
	}
	info, err := statDescriptor(fd)
	if err != nil {
		descriptor(fd).close()
		return closed, info, err
	}
	return descriptor(fd), info, nil
}

func (d descriptor) close() { _ = unix.Close(int(d)) } // it was only read

func (d descriptor) head(buffer *[sampleSize]byte) ([]byte, error) {
	n, err := d.readAt(buffer[:], 0)
	return buffer[:n], err
}

func (d descriptor) readAt(buffer []byte, offset int64) (int, error) {
	for {
		n, err := unix.Pread(int(d), buffer, offset)
		if !errors.Is(err, unix.EINTR) {
			return max(n, 0), err
		}
	}
}

func hash(sample []byte) uint64 { return xxhash.Sum64(sample) }

// anchorSize returns how many bytes before the position the anchor is the hash of.
func (f *file) anchorSize() int { return int(min(f.Offset, sampleSize)) }

func (f *file) hasHead(head []byte) bool {
	return f.HeadSize == 0 || len(head) >= int(f.HeadSize) && hash(head[:f.HeadSize]) == f.Head
}

// hasAnchor reports whether bytes that were read from anchorSize before the position start with the anchor's.
func (f *file) hasAnchor(read []byte) bool {
	return f.Offset == 0 || len(read) >= f.anchorSize() && hash(read[:f.anchorSize()]) == f.Anchor
}

// extendHead takes a head that matches, and may be longer.
func (f *file) extendHead(head []byte) {
	if len(head) > int(f.HeadSize) {
		f.Head = hash(head)
		f.HeadSize = uint16(len(head))
	}
}
