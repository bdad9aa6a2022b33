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

// stampFileGrowth is by how much the file of writer state grows before it is rewritten with only the latest of each.
const stampFileGrowth = 512 << 10

// stampStore keeps each writer's last safe stamp for memory queues, which have no WAL to find it in.
// A stamp is written before its sender is acknowledged, so it survives the process. It is not
// synced: a power cut may bring back an older one, and then a repeat gets through.
type stampStore struct {
	fs     vfs.FS
	path   string
	logger *slog.Logger

	mu        sync.Mutex
	latest    map[string]event.Stamp
	file      vfs.File // nil until this run has rewritten it
	size      int64
	rewriteAt int64
}

func openStampStore(fsys vfs.FS, path string, logger *slog.Logger) (*stampStore, error) {
	s := &stampStore{fs: fsys, path: path, logger: logger, latest: map[string]event.Stamp{}}
	r, err := journal.Open(fsys, path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return s, r.Each(0, func(f journal.Frame) error {
		name, _, err := r.Body(f)
		if errors.Is(err, journal.ErrDamaged) {
			return nil
		}
		s.latest[string(name)] = event.Stamp{Writer: string(name), Epoch: f.First, Sequence: f.End, Time: f.Time, Frontier: f.Count == 0}
		return err
	})
}

func appendStamp(dst []byte, stamp event.Stamp) []byte {
	header := journal.Header{Count: 1, First: stamp.Epoch, End: stamp.Sequence, Time: stamp.Time}
	if stamp.Frontier {
		header.Count = 0
	}
	return journal.AppendHead(dst, header, stamp.Writer, nil, nil)
}

func (s *stampStore) record(entries []pendingAck) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var frames []byte
	for i := range entries {
		stamp := entries[i].stamp
		if stamp == (event.Stamp{}) {
			continue
		}
		if known, ok := s.latest[stamp.Writer]; ok {
			stamp = lastStamp(known, stamp)
		}
		s.latest[stamp.Writer] = stamp
		if stamp.Writer != "" {
			frames = appendStamp(frames, stamp)
		}
	}
	if frames == nil {
		return
	}
	if err := s.saveLocked(frames); err != nil {
		s.closeFileLocked()
		s.logger.Warn("cannot save the writers' sequence numbers, so duplicates may get through after a restart", "error", err)
	}
}

func (s *stampStore) saveLocked(frames []byte) (err error) {
	if s.file != nil && s.size < s.rewriteAt {
		_, err = s.file.WriteAt(frames, s.size)
		s.size += int64(len(frames))
		return err
	}
	s.closeFileLocked()
	data := journal.AppendStart(nil)
	for _, stamp := range s.latest {
		data = appendStamp(data, stamp)
	}
	if err := s.fs.MkdirAll(filepath.Dir(s.path)); err != nil {
		return err
	}
	if err := vfs.WriteFile(s.fs, s.path, data); err != nil {
		return err
	}
	file, err := s.fs.OpenWrite(s.path)
	if err == nil {
		s.file = file
		s.size = int64(len(data))
		s.rewriteAt = s.size + stampFileGrowth
	}
	return err
}

func (s *stampStore) closeFileLocked() {
	if s.file != nil {
		_ = s.file.Close() // the state is an optimisation of at-least-once, and was written already
		s.file = nil
	}
}

func (s *stampStore) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		err = s.file.Sync()
	}
	s.closeFileLocked()
	return err
}

// learn takes in the stamps of another file, where they are newer.
func (s *stampStore) learn(stamps []event.Stamp) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stamp := range stamps {
		if known, ok := s.latest[stamp.Writer]; ok {
			stamp = newerStamp(known, stamp)
		}
		s.latest[stamp.Writer] = stamp
	}
}

// forget drops a writer. The file keeps it until it is next rewritten.
func (s *stampStore) forget(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.latest, name)
}

// allWith returns every writer's last stamp, counting those of entries that are still ahead of the log.
func (s *stampStore) allWith(ahead map[string]event.Stamp) []event.Stamp {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := maps.Clone(s.latest)
	for name, stamp := range ahead {
		if known, ok := all[name]; ok {
			stamp = newerStamp(known, stamp)
		}
		all[name] = stamp
	}
	return slices.SortedFunc(maps.Values(all), byWriter)
}

func byWriter(a, b event.Stamp) int { return strings.Compare(a.Writer, b.Writer) }
