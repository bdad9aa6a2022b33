package wal

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"sort"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

// A segment file is a header and frames. All that is needed to read the frames is in its name, so
// losing the header loses nothing.
//
//	0  magic "PIPELWAL"   8  u32 version   12  u32 checksum of the rest   16  i64 latest earlier time
const (
	formatVersion = 1
	segmentMagic  = "PIPELWAL"
	segmentHeader = 24
	segmentName   = "%020d-%016x-%08x.wal" // offset, position, salt
)

type segment struct {
	start Mark
	salt  uint32
	path  string

	modified time.Time   // of the last write, once it is sealed; guarded by mu
	checked  atomic.Bool // its header has been looked at
}

func newSegment(dir string, start Mark, salt uint32) *segment {
	name := fmt.Sprintf(segmentName, start.Offset, uint64(start.Position), salt)
	return &segment{start: start, salt: salt, path: filepath.Join(dir, name)}
}

// parseSegment returns nil if name is not a segment's.
func parseSegment(dir, name string) *segment {
	var start Mark
	var salt uint32
	if _, err := fmt.Sscanf(name, segmentName, &start.Offset, &start.Position, &salt); err != nil {
		return nil
	}
	if s := newSegment(dir, start, salt); filepath.Base(s.path) == name && start.Position < math.MaxInt64/2 {
		return s
	}
	return nil
}

// Owns reports whether a file's name is one that makes its directory a log.
func Owns(name string) bool {
	var store stateStore
	return parseSegment("", name) != nil || name == store.path(0) || name == store.path(1)
}

// byteAt returns where a position is in the file.
func (s *segment) byteAt(p Position) int64 { return segmentHeader + int64(p-s.start.Position) }

func encodeSegmentHeader(latest int64) []byte {
	b := le.AppendUint32([]byte(segmentMagic), formatVersion)
	b = le.AppendUint64(le.AppendUint32(b, 0), uint64(latest))
	le.PutUint32(b[12:], preambleChecksum(b))
	return b
}

// preambleChecksum covers the version and the body of a segment header or a state file. Their first
// 16 bytes keep their meaning in every version, so that a newer format is never taken for damage.
func preambleChecksum(b []byte) uint32 { return checksum(checksum(0, b[8:12]), b[16:]) }

// checkPreamble reports whether b is sound, and fails if it is of a newer format.
func checkPreamble(b []byte, magic, path string) (bool, error) {
	if len(b) < 16 || string(b[:8]) != magic || le.Uint32(b[12:]) != preambleChecksum(b) {
		return false, nil
	}
	if version := le.Uint32(b[8:]); version != formatVersion {
		return false, fmt.Errorf("%s has format version %d, and this build reads version %d: run the newer pipeline that wrote it",
			path, version, formatVersion)
	}
	return true, nil
}

// readSegmentHeader returns the latest time of any event before the segment.
func readSegmentHeader(file vfs.File, path string) (latest int64, ok bool, err error) {
	b := make([]byte, segmentHeader)
	if _, err := file.ReadAt(b, 0); err != nil && !errors.Is(err, io.EOF) {
		return 0, false, err
	}
	ok, err = checkPreamble(b, segmentMagic, path)
	return int64(le.Uint64(b[16:])), ok, err
}

func (l *Log) openSegment(s *segment) (vfs.File, error) {
	file, err := l.fs.Open(s.path)
	if err != nil || s.checked.Load() {
		return file, err
	}
	_, ok, err := readSegmentHeader(file, s.path)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if !s.checked.Swap(true) && !ok {
		l.logger.Warn("a WAL segment's header is damaged; reading its entries without it", "segment", s.path)
	}
	return file, nil
}

// extent is a segment with the end that it had at some moment.
type extent struct {
	*segment
	end Mark
}

func (l *Log) firstLocked() Mark {
	if len(l.segments) == 0 {
		return l.end
	}
	return l.segments[0].start
}

func (l *Log) endOfLocked(i int) Mark {
	if i+1 < len(l.segments) {
		return l.segments[i+1].start
	}
	return l.end
}

func (l *Log) sizeLocked() int64 {
	return int64(l.written.Position-l.firstLocked().Position) + int64(len(l.segments))*segmentHeader
}

// extentAtLocked returns the segment that holds a position from first to before end.
func (l *Log) extentAtLocked(p Position) extent {
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].start.Position > p }) - 1
	return extent{l.segments[i], l.endOfLocked(i)}
}
