package file

import "log/slog"

// lostReason is the reason for which lines that were out of reach are counted as dropped.
const lostReason = "FILE_LOST"

// losses logs and counts the lines that were, or may have been, out of reach.
type losses struct {
	config  *config
	logger  *slog.Logger
	metrics *metrics
	out     *output

	unreported int64 // lost bytes that are not yet counted as events
}

// addMissing is for a file that is nowhere to be found.
func (l *losses) addMissing(f *file) {
	truncated := f.Inode == 0
	switch {
	case f.unread() > 0:
		l.addBytes(f.source.path, f.unread())
	case f.settled || l.config.readMode():
	case truncated || f.restored:
		l.addGap("a file was truncated or deleted, and there is no copy of it; any lines written since it was last read are lost",
			"path", f.source.path, "read_bytes", f.Offset)
	}
}

// addGap is for when lines may have been lost, and there is no telling how many.
func (l *losses) addGap(message string, attributes ...any) {
	l.metrics.gaps.Add(1)
	l.logger.Warn(message, attributes...)
}

func (l *losses) addBytes(path string, bytes int64) {
	l.metrics.gaps.Add(1)
	l.metrics.lost.Add(bytes)
	l.unreported += bytes
	l.logger.Warn("lines were lost: a file was truncated or deleted before they were read; rotate by renaming, and keep more rotated files",
		"path", path, "lost_bytes", bytes)
}

// report counts lost bytes as dropped events, by the mean size of those that have been read.
func (l *losses) report() {
	if l.unreported == 0 {
		return
	}
	meanSize := int64(100)
	if l.out.events > 0 {
		meanSize = max(l.metrics.read.Load()/l.out.events, 1)
	}
	l.out.sink.Dropped(lostReason, int((l.unreported+meanSize-1)/meanSize))
	l.unreported = 0
}
