package wal

import (
	"bytes"
	"io/fs"
	"maps"
	"slices"
)

// Cursor is how far one output has got.
type Cursor struct {
	// Position is the start of the first entry that the output may still need. It keeps the log
	// from there on.
	Position Position
	// Offset and State are the output's own: the log only stores them.
	Offset uint64
	State  []byte
}

// Cursor returns the named cursor. If there is none, it returns one at the start of the log and
// false. The caller must not change its State.
func (l *Log) Cursor(name string) (Cursor, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, ok := l.cursors[name]
	if !ok {
		first := l.firstLocked()
		c = Cursor{Position: first.Position, Offset: first.Offset}
	}
	return c, ok
}

// CursorNames returns the sorted names of the cursors.
func (l *Log) CursorNames() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.cursors))
}

// Commit sets the named cursor, and takes over its State. It does no I/O: the cursor is saved within
// a second. After moving one backwards, call [Log.Flush].
func (l *Log) Commit(name string, c Cursor) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.claimed != nil {
		l.claimed[name] = true
	}
	if old, ok := l.cursors[name]; ok && old.Position == c.Position && old.Offset == c.Offset && bytes.Equal(old.State, c.State) {
		return
	}
	l.cursors[name] = c
	l.markDirtyLocked()
	l.scheduleDeletionLocked()
}

// Forget deletes the named cursor.
func (l *Log) Forget(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgetLocked(name)
	l.scheduleDeletionLocked()
}

func (l *Log) forgetLocked(name string) {
	delete(l.cursors, name)
	l.markDirtyLocked()
}

// Start forgets the cursors that were not committed since Open, and lets deletion begin.
func (l *Log) Start() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.claimed == nil {
		return
	}
	for name := range l.cursors {
		if !l.claimed[name] {
			l.forgetLocked(name)
		}
	}
	l.claimed = nil
	if l.oldestPassedLocked() {
		l.scheduleLocked(0)
	}
}

// Flush saves the cursors now.
func (l *Log) Flush() error {
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	if l.isClosing() {
		return fs.ErrClosed
	}
	return l.saveLocked(bothCopies)
}
