package queue

import (
	"context"
	"math"

	"github.com/pipeline/pipeline/core/wal"
)

// This file is about what a run with the other kind of queue has left in the data directory.

// importSpill moves what a memory queue had spilled into the WAL, for that output alone. A crash
// before the file is deleted repeats its events.
func (l *Log) importSpill(output string) {
	l.mu.Lock()
	_, found := l.spills[output]
	delete(l.spills, output)
	l.importing = found
	l.mu.Unlock()
	if !found {
		return
	}
	path := l.spillPath(output)
	events, err := l.requeue(context.Background(), path, math.MaxInt64, output)
	if err == nil {
		err = removeIfPresent(l.fs, path)
	}
	l.mu.Lock()
	l.importing = false
	l.mu.Unlock()
	if err != nil {
		l.logger.Warn("the queue saved at the last shutdown cannot be moved to the WAL; the next start tries again",
			"output", output, "file", path, "error", err)
		return
	}
	l.logger.Info("moved the queue saved at the last shutdown to the WAL", "output", output, "events", events)
}

// inspectOldWAL says what a WAL still holds that memory queues will not deliver, and takes over its
// writers' sequences.
func (l *Log) inspectOldWAL(dir string) {
	if names, _ := l.fs.List(dir); len(names) == 0 {
		return
	}
	old, err := wal.Open(wal.Options{Dir: dir, ReadOnly: true, FS: l.fs})
	if err != nil {
		l.logger.Warn("the WAL of an earlier run cannot be read, and may hold undelivered events", "dir", dir, "error", err)
		return
	}
	defer func() { _ = old.Close() }() // nothing was written
	l.stamps.learn(stampsIn(old))
	outputs := old.CursorNames()
	if len(outputs) == 0 {
		outputs = []string{""} // its cursors are lost, so all of it is owed
	}
	for _, output := range outputs {
		if owed := owedBy(old, output); owed > 0 {
			l.logger.Warn(`the WAL of an earlier run holds undelivered events: set queue = "wal" again to deliver them, `+
				"or delete the directory", "output", output, "events", owed, "dir", dir)
		}
	}
}

func owedBy(w *wal.Log, output string) int64 {
	cursor, _ := w.Cursor(output)
	return int64(w.Status().End.Offset - cursor.Offset)
}

// startWALLocked lets the WAL forget the outputs that have not subscribed.
func (l *Log) startWALLocked() {
	for _, output := range l.wal.CursorNames() {
		if owed := owedBy(l.wal, output); owed > 0 && l.queueLocked(output) == nil {
			l.logger.Warn("an output is no longer in the config, so the WAL stops keeping events for it", "output", output, "events", owed)
		}
	}
	l.wal.Start()
}
