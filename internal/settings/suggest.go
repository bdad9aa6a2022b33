package settings

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Suggest offers the valid name that an unknown one may be a misspelling of, or else all of them if they are few.
func Suggest(name string, valid []string) string {
	const few = 15
	switch {
	case len(valid) == 0:
		return "none is valid here"
	case hasNear(name, valid):
		return didYouMean(name, valid)
	case len(valid) <= few:
		return "choose from " + strings.Join(slices.Sorted(slices.Values(valid)), ", ")
	}
	return fmt.Sprintf("none of the %d valid names is like it", len(valid))
}

func hasNear(name string, valid []string) bool { return nearest(name, valid) != "" }

func didYouMean(name string, valid []string) string {
	return fmt.Sprintf("did you mean %q?", nearest(name, valid))
}

// nearest returns "" unless name could be a misspelling of a valid one.
func nearest(name string, valid []string) string {
	if len(valid) == 0 {
		return ""
	}
	best := slices.MinFunc(valid, func(a, b string) int { return distance(name, a) - distance(name, b) })
	if distance(name, best) > (utf8.RuneCountInString(name)+1)/3 {
		return ""
	}
	return best
}

// distance counts the letters to add, remove, replace or swap with a neighbour, in any letter case.
func distance(a, b string) int {
	const longest = 100
	a, b = strings.ToLower(a[:min(len(a), longest)]), strings.ToLower(b)
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range len(b) {
			replaced := previous[j]
			if a[i] != b[j] {
				replaced++
			}
			row[j+1] = min(replaced, previous[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
