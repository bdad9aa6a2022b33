// Package walview reads write-ahead logs for `pipeline wal`. It changes nothing and takes no lock,
// so it may look at the WAL of a running daemon.
package walview

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// Find returns dir if it is a WAL, or else the WALs of the data directory that it is, or is the
// "wal" folder of. It fails if there are none.
func Find(dir string) ([]string, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fmt.Errorf("%w: give the data directory, or wal/PIPELINE in it", err)
	}
	if isLog(dir) {
		return []string{dir}, nil
	}
	for _, parent := range []string{filepath.Join(dir, "wal"), dir} {
		var found []string
		children, _ := os.ReadDir(parent)
		for _, child := range children {
			if path := filepath.Join(parent, child.Name()); isLog(path) {
				found = append(found, path)
			}
		}
		if found != nil {
			return found, nil
		}
	}
	return nil, fmt.Errorf(`%s holds no WAL: give the data directory of a pipeline that has queue = "wal" and has taken an event`, dir)
}

func isLog(dir string) bool {
	files, _ := os.ReadDir(dir)
	return slices.ContainsFunc(files, func(f os.DirEntry) bool { return wal.Owns(f.Name()) })
}

// Gap is a range of offsets whose events are corrupt.
type Gap struct {
	First uint64 `json:"first_offset"`
	Next  uint64 `json:"next_offset"`
}

// Lost returns an error that says what the gaps of a WAL cost, or nil if there are none.
func Lost(dir string, gaps []Gap) error {
	var events uint64
	for _, gap := range gaps {
		events += gap.Next - gap.First
	}
	if events == 0 {
		return nil
	}
	if events == 1 {
		return fmt.Errorf("%s is corrupt, and 1 of its events is lost; the daemon delivers the rest", dir)
	}
	return fmt.Errorf("%s is corrupt, and %d of its events are lost; the daemon delivers the rest", dir, events)
}

func open(dir string, logger *slog.Logger) (*wal.Log, error) {
	return wal.Open(wal.Options{Dir: dir, ReadOnly: true, Log: logger})
}

// walk visits every sound entry from a mark on, and returns the gaps between them.
func walk(log *wal.Log, at wal.Mark, visit func(*wal.Entry, event.Span) error) (gaps []Gap, err error) {
	var payload []byte
	reach := func(offset uint64) {
		// What a running daemon has deleted meanwhile is not lost.
		if from := max(at.Offset, log.Status().First.Offset); offset > from {
			gaps = append(gaps, Gap{from, offset})
		}
	}
	for {
		e, err := log.Read(at.Position)
		if errors.Is(err, io.EOF) {
			reach(e.Offset)
			return gaps, nil
		} else if err != nil {
			return gaps, err
		}
		at.Position = e.Next
		payload = slices.Grow(payload[:0], e.Size)[:e.Size]
		if _, err := io.ReadFull(log.Payload(e), payload); errors.Is(err, wal.ErrCorrupt) || errors.Is(err, wal.ErrDeleted) {
			continue
		} else if err != nil {
			return gaps, err
		}
		span, err := event.Unpack(payload)
		if err != nil {
			return gaps, fmt.Errorf("the entry at offset %d passes its checksum but holds no events: %w", e.Offset, err)
		}
		reach(e.Offset)
		span.First = e.Offset
		at.Offset = e.Offset + uint64(e.Count)
		if err := visit(&e, span); err != nil {
			return gaps, err
		}
	}
}
