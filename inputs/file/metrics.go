package file

import (
	"sync/atomic"

	"github.com/pipeline/pipeline/plugins/sdk"
)

type metrics struct {
	followed, open, unreadable, unmatched atomic.Int64
	read, behind, lost, gaps              atomic.Int64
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
