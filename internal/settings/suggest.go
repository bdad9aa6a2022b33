package settings

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Suggest offers the valid name nearest to an unknown one, and all of them if none is close.
func Suggest(name string, valid []string) string {
	if len(valid) == 0 {
		return "none is valid here"
	}
	if hasNear(name, valid) {
		return didYouMean(name, valid)
	}
	return fmt.Sprintf("the nearest is %q, of %s", nearest(name, valid), strings.Join(slices.Sorted(slices.Values(valid)), ", "))
}

// hasNear reports whether name could be a misspelling of a valid one.
func hasNear(name string, valid []string) bool {
	return distance(name, nearest(name, valid)) <= max(2, utf8.RuneCountInString(name)/3)
}

func didYouMean(name string, valid []string) string {
	return fmt.Sprintf("did you mean %q?", nearest(name, valid))
}

func nearest(name string, valid []string) string {
	if len(valid) == 0 {
		return ""
	}
	return slices.MinFunc(valid, func(a, b string) int { return distance(name, a) - distance(name, b) })
}

// distance is the Levenshtein distance, in any letter case.
func distance(a, b string) int {
	const longest = 100
	a, b = strings.ToLower(a[:min(len(a), longest)]), strings.ToLower(b)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j+1]+1, row[j]+1)
		}
	}
	return row[len(b)]
}
