package wal

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sort"
	"strings"
)

// damage is a corrupt range of the log that has been reported.
type damage struct{ from, to Mark }

// skipDamageLocked returns the first place at or after at that is not known to be corrupt.
func (l *Log) skipDamageLocked(at Mark) Mark {
	for _, d := range l.damage[l.damageAfterLocked(at.Position):] {
		if d.from.Position > at.Position {
			break
		}
		at = d.to
	}
	return at
}

// damageAfterLocked returns the index of the first damage that ends after a position.
func (l *Log) damageAfterLocked(p Position) int {
	return sort.Search(len(l.damage), func(i int) bool { return l.damage[i].to.Position > p })
}

// locateDamage finds out why there is no header at a position, and returns where to read next. It walks
// from the segment's start, since only the last good frame knows the first offset that is lost.
func (l *Log) locateDamage(x extent, missing Position) (Position, error) {
	for at := x.start; ; {
		l.mu.Lock()
		at = l.skipDamageLocked(at)
		l.mu.Unlock()
		if at.Position > missing {
			return at.Position, nil
		}
		f, ok, err := l.nextFrame(x, at.Position)
		switch {
		case err != nil:
			return missing, err
		case !ok:
			l.quarantine(x.segment, damage{at, x.end})
			return x.end.Position, nil
		case f.Position > at.Position:
			l.quarantine(x.segment, damage{at, f.start()})
		}
		if f.Position >= missing {
			return f.Position, nil
		}
		at = f.end()
	}
}

// quarantine keeps a corrupt range aside, reports it, and has readers skip it, unless that is done.
func (l *Log) quarantine(s *segment, d damage) {
	l.damageMu.Lock()
	defer l.damageMu.Unlock()
	l.mu.Lock()
	d.from = l.skipDamageLocked(d.from)
	l.mu.Unlock()
	if d.from.Position >= d.to.Position {
		return
	}
	kept := "nowhere, because the WAL is opened read-only"
	if !l.readOnly {
		var err error
		if kept, err = l.copyCorrupt(s, d); err != nil {
			kept = "nowhere: " + err.Error()
		}
	}

	l.mu.Lock()
	lost := int64(d.to.Offset - d.from.Offset)
	from := l.damageAfterLocked(d.from.Position)
	to := l.damageAfterLocked(d.to.Position)
	for _, known := range l.damage[from:to] {
		lost -= int64(known.to.Offset - known.from.Offset)
	}
	l.damage = slices.Replace(l.damage, from, to, d)
	l.lost += lost
	l.markDirtyLocked()
	l.mu.Unlock()
	l.logger.Error("part of the WAL is corrupt; skipping to the next good entry",
		"segment", s.path, "byte", s.byteAt(d.from.Position), "bytes", uint64(d.to.Position-d.from.Position),
		"events_lost", lost, "first_offset", d.from.Offset, "next_offset", d.to.Offset, "kept_in", kept)
}

// copyCorrupt copies a corrupt range to a file that the log never deletes.
func (l *Log) copyCorrupt(s *segment, d damage) (string, error) {
	path := fmt.Sprintf("%s-%d.corrupt", strings.TrimSuffix(s.path, filepath.Ext(s.path)), s.byteAt(d.from.Position))
	file, err := l.fs.Create(path)
	if err != nil {
		return "", err
	}
	err = l.eachBlock(s, d.from.Position, d.to.Position, func(block []byte, at Position) error {
		_, err := file.WriteAt(block, int64(at-d.from.Position))
		return err
	})
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = l.fs.Remove(path) // only to give back its space
		return "", err
	}
	return path, l.fs.SyncDir(l.dir)
}
