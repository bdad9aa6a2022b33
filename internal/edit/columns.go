package edit

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

// ColumnClashes describes each column whose value is lost, because a later column has the same field or
// one that contains it.
func ColumnClashes(columns []event.Path) []string {
	keys := make([][]string, len(columns))
	for i, column := range columns {
		keys[i] = column.Keys()
	}
	var clashes []string
	for i, own := range keys {
		replaces := func(later []string) bool { return len(later) <= len(own) && slices.Equal(later, own[:len(later)]) }
		if after := slices.IndexFunc(keys[i+1:], replaces); after >= 0 {
			later := i + 1 + after
			clashes = append(clashes, fmt.Sprintf("column %d, %q, is overwritten by column %d, %q", i+1, columns[i], later+1, columns[later]))
		}
	}
	return clashes
}
