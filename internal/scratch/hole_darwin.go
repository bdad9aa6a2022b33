package scratch

import (
	"os"

	"golang.org/x/sys/unix"
)

// punchHole gives the disk space of part of a file back to the filesystem.
func punchHole(file *os.File, offset, length int64) error {
	// An fpunchhole_t is laid out as the start of an fstore_t: two words, an offset and a length.
	return unix.FcntlFstore(file.Fd(), unix.F_PUNCHHOLE, &unix.Fstore_t{Offset: offset, Length: length})
}
