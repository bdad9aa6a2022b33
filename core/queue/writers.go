package queue

import (
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
	"github.com/pipeline/pipeline/core/queue/internal/journal"
)

// writersFileSize is by how much the file of writer state grows before it is rewritten with only the latest of each.
const writersFileSize = 512 << 10

// writers keeps each writer's last safe stamp for memory queues, which have no WAL to find it in.
// A stamp is written before its sender is acknowledged, so it survives the process. It is not
// synced: a power cut may bring back an older one, and then a repeat gets through.
type writers struct {
	fs     vfs.FS
	path   string
	logger *slog.Logger

	mu        sync.Mutex
	latest    map[string]event.Stamp
	file      vfs.File // nil until this run has rewritten it
	size      int64
	rewriteAt int64
}

func openWriters(fsys vfs.FS, path string, logger *slog.Logger) (*writers, error) {
	w := &writers{fs: fsys, path: path, logger: logger, latest: map[string]event.Stamp{}}
	r, err := journal.Open(fsys, path)
	if errors.Is(err, fs.ErrNotExist) {
		return w, nil
	}
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return w, r.Each(0, func(f journal.Frame) error {
		name, _, err := r.Body(f)
		if errors.Is(err, journal.ErrDamaged) {
			return nil
		}
		w.latest[string(name)] = event.Stamp{Writer: string(name), Epoch: f.First, Sequence: f.End, Time: f.Time, Frontier: f.Count == 0}
		return err
	})
}

func appendStamp(dst []byte, s event.Stamp) []byte {
	header := journal.Header{Count: 1, First: s.Epoch, End: s.Sequence, Time: s.Time}
	if s.Frontier {
		header.Count = 0
	}
	return journal.AppendHead(dst, header, s.Writer, nil, nil)
}

func (w *writers) record(entries []awaited) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var frames []byte
	for i := range entries {
		s := entries[i].stamp
		if s == (event.Stamp{}) {
			continue
		}
		if known, ok := w.latest[s.Writer]; ok {
			s = lastStamp(known, s)
		}
		w.latest[s.Writer] = s
		if s.Writer != "" {
			frames = appendStamp(frames, s)
		}
	}
	if frames == nil {
		return
	}
	if err := w.save(frames); err != nil {
		w.closeFile()
		w.logger.Warn("cannot save the writers' sequences, so repeats may get through after a restart", "error", err)
	}
}

func (w *writers) save(frames []byte) (err error) {
	if w.file != nil && w.size < w.rewriteAt {
		_, err = w.file.WriteAt(frames, w.size)
		w.size += int64(len(frames))
		return err
	}
	w.closeFile()
	data := journal.AppendStart(nil)
	for _, s := range w.latest {
		data = appendStamp(data, s)
	}
	if err := w.fs.MkdirAll(filepath.Dir(w.path)); err != nil {
		return err
	}
	if err := vfs.WriteFile(w.fs, w.path, data); err != nil {
		return err
	}
	file, err := w.fs.OpenWrite(w.path)
	if err == nil {
		w.file = file
		w.size = int64(len(data))
		w.rewriteAt = w.size + writersFileSize
	}
	return err
}

func (w *writers) closeFile() {
	if w.file != nil {
		_ = w.file.Close() // the state is an optimisation of at-least-once, and was written already
		w.file = nil
	}
}

func (w *writers) close() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file != nil {
		err = w.file.Sync()
	}
	w.closeFile()
	return err
}

// learn takes in the stamps of another file, where they are newer.
func (w *writers) learn(stamps []event.Stamp) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range stamps {
		if known, ok := w.latest[s.Writer]; ok {
			s = newerStamp(known, s)
		}
		w.latest[s.Writer] = s
	}
}

// forget drops a writer. The file keeps it until it is next rewritten.
func (w *writers) forget(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.latest, name)
}

// allWith returns every writer's last stamp, counting those of entries that are still ahead of the log.
func (w *writers) allWith(ahead map[string]event.Stamp) []event.Stamp {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := maps.Clone(w.latest)
	for name, s := range ahead {
		if known, ok := all[name]; ok {
			s = newerStamp(known, s)
		}
		all[name] = s
	}
	return slices.SortedFunc(maps.Values(all), byWriter)
}

func byWriter(a, b event.Stamp) int { return strings.Compare(a.Writer, b.Writer) }
