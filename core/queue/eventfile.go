package queue

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
	"github.com/pipeline/pipeline/core/queue/internal/journal"
)

// eventFile appends packed events to a journal. Frames are small, unless one event is not, so that
// reading them back takes little memory.
type eventFile struct {
	file   vfs.File
	size   int64
	events int64
}

func (f *eventFile) write(span event.Span, note string, time int64) error {
	for span.Count > 0 {
		var part event.Span
		part, span = span.Cut(math.MaxInt, partSize)
		header := journal.Header{Count: part.Count, First: anchored(part).First, Time: time}
		for e := range event.Events(part) {
			header.End = e.Offset() + 1
		}
		var head []byte
		if f.size == 0 {
			head = journal.AppendStart(nil)
		}
		head = journal.AppendHead(head, header, note, part.AppendPreamble(nil), part.Records)
		if err := f.file.WritePairAt(head, part.Records, f.size); err != nil {
			return err
		}
		f.size += int64(len(head) + len(part.Records))
		f.events += int64(part.Count)
	}
	return nil
}

// readEvents returns the events of a frame, valid until the reader's next body. A damaged frame is
// reported, and has none.
func readEvents(r *journal.Reader, f journal.Frame, path string, logger *slog.Logger) (span event.Span, note string, err error) {
	text, payload, err := r.Body(f)
	if err == nil {
		span, err = event.Unpack(payload)
		if err == nil {
			span.First = f.First
			span.Time = f.Time
			return span, string(text), nil
		}
	} else if !errors.Is(err, journal.ErrDamaged) {
		return event.Span{}, "", fmt.Errorf("reading %s: %w", path, err)
	}
	logger.Warn("skipping damaged events", "file", path, "byte", f.Position, "events", f.Count, "error", err)
	return event.Span{}, "", nil
}

// summary is what the headers of a journal say.
type summary struct {
	size, events int64
	first, end   uint64
}

func summarize(fsys vfs.FS, path string, logger *slog.Logger) (summary, error) {
	r, err := journal.Open(fsys, path)
	if err != nil {
		return summary{}, err
	}
	defer r.Close()
	s := summary{size: r.Size}
	err = r.Each(0, func(f journal.Frame) error {
		if s.events == 0 {
			s.first = f.First
		}
		s.events += int64(f.Count)
		s.end = max(s.end, f.End)
		return nil
	})
	if r.Skipped > 0 {
		logger.Warn("skipping bytes that are damaged, or were being written at a crash", "file", path, "bytes", r.Skipped)
	}
	return s, err
}

// fileName makes a pipeline's or an output's name safe as one element of a path.
func fileName(name string) string {
	name = url.PathEscape(name)
	if strings.HasPrefix(name, ".") {
		return "%2E" + name[1:]
	}
	return name
}

// listNamed visits the files in dir that end in suffix, with the rest of their names unescaped.
func listNamed(fsys vfs.FS, dir, suffix string, visit func(path, name string) error) error {
	files, err := fsys.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		stem, ours := strings.CutSuffix(file, suffix)
		if name, invalid := url.PathUnescape(stem); ours && invalid == nil && err == nil {
			err = visit(filepath.Join(dir, file), name)
		}
	}
	return err
}

func removeIfPresent(fsys vfs.FS, path string) error {
	if err := fsys.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
