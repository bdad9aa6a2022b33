package file

import (
	"sync/atomic"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// lostReason is the reason for which lines that were out of reach are counted as dropped.
const lostReason = "FILE_LOST"

type metrics struct {
	followed, open, unreadable, unmatched atomic.Int64
	read, behind, lost, gaps              atomic.Int64

	unreported int64 // lost bytes that are not yet counted as events
}

func (m *metrics) measure() []sdk.Metric {
	sample := func(name string, value *atomic.Int64, help string) sdk.Metric {
		return sdk.Metric{Name: name, Help: help, Value: float64(value.Load())}
	}
	return []sdk.Metric{
		sample("input_files", &m.followed, "Files that are followed, rotated ones included."),
		sample("input_files_open", &m.open, "Files that are held open."),
		sample("input_files_unreadable", &m.unreadable, "Files and folders that match and cannot be read."),
		sample("input_file_patterns_unmatched", &m.unmatched, "Patterns that match no file."),
		sample("input_file_behind_bytes", &m.behind, "Bytes of the followed files that have not been read into events yet."),
		sample("input_file_read_bytes_total", &m.read, "Bytes that have been made into events."),
		sample("input_file_lost_bytes_total", &m.lost, "Bytes that were seen in a file, and were gone before they were read."),
		sample("input_file_gaps_total", &m.gaps, "Times that a file was truncated or deleted with no copy to read, so that its last lines may be lost."),
	}
}

// reportLoss is for a file that is nowhere to be found.
func (t *tracker) reportLoss(f *file) {
	truncated := f.Inode == 0
	switch {
	case f.unread() > 0:
		t.lose(f.source.path, f.unread())
	case f.settled || t.config.readMode():
	case truncated || f.restored:
		t.metrics.gaps.Add(1)
		t.env.Log.Warn("a file was truncated or deleted, and there is no copy of it; any lines written since it was last read are lost",
			"path", f.source.path, "read_bytes", f.Offset)
	}
}

func (t *tracker) lose(path string, bytes int64) {
	t.metrics.gaps.Add(1)
	t.metrics.lost.Add(bytes)
	t.metrics.unreported += bytes
	t.env.Log.Warn("lines were lost: a file was truncated or deleted before they were read; rotate by renaming, and keep more rotated files",
		"path", path, "lost_bytes", bytes)
}

// reportLosses counts lost bytes as dropped events, by the mean size of those that have been read.
func (t *tracker) reportLosses() {
	if t.metrics.unreported == 0 {
		return
	}
	meanSize := int64(100)
	if t.out.events > 0 {
		meanSize = max(t.metrics.read.Load()/t.out.events, 1)
	}
	t.out.sink.Dropped(lostReason, int((t.metrics.unreported+meanSize-1)/meanSize))
	t.metrics.unreported = 0
}
