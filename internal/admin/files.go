package admin

import (
	"fmt"

	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Files is how far a file input has come.
type Files struct {
	Followed int64 `json:"followed"`
	Open     int64 `json:"open"`
	Behind   int64 `json:"behind_bytes"`
}

// describeFiles returns nil for an input of another type.
func describeFiles(c engine.ComponentStatus) *Files {
	followed, isFileInput := measure(c, "input_files")
	if !isFileInput {
		return nil
	}
	open, _ := measure(c, "input_files_open")
	behind, _ := measure(c, "input_file_behind_bytes")
	return &Files{Followed: int64(followed), Open: int64(open), Behind: int64(behind)}
}

func (f *Files) String() string {
	return fmt.Sprintf("%s of %s open, %v behind", grouped(f.Open), Count(f.Followed, "file"), sdk.Size(f.Behind))
}

func (d *diagnosis) checkFiles(input string, metric sdk.Metric) {
	n := int64(metric.Value)
	p := Problem{Severity: Warning, Input: input}
	switch {
	case n == 0:
	case metric.Name == "input_file_patterns_unmatched":
		d.add(p, fmt.Sprintf("input %q finds no file for %s", input, Count(n, "pattern")),
			"The daemon's log says which. A file that appears later will be read")
	case metric.Name == "input_files_unreadable":
		d.add(p, fmt.Sprintf("input %q cannot read %s", input, Count(n, "path")),
			"The daemon's log says which and why, such as missing permissions")
	case metric.Name == "input_file_lost_bytes_total":
		d.add(p, fmt.Sprintf("%v of files were truncated or deleted before input %q had read them", sdk.Size(n), input),
			"Rotate by renaming, and keep more rotated files")
	}
}
