package settings

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Suggest offers the valid name that an unknown one may be a misspelling of, or else all of them.
func Suggest(name string, valid []string) string {
	switch {
	case len(valid) == 0:
		return "none is valid here"
	case hasNear(name, valid):
		return didYouMean(name, valid)
	}
	return "choose from " + strings.Join(slices.Sorted(slices.Values(valid)), ", ")
}

// SuggestOrRefer is [Suggest] for names that are listed elsewhere. In place of many names it says where to look.
func SuggestOrRefer(name string, valid []string, where string) string {
	const few = 15
	if len(valid) <= few || hasNear(name, valid) {
		return Suggest(name, valid)
	}
	return fmt.Sprintf("none of the %d valid names is like it: see %s", len(valid), where)
}

// Reference is where the types and keys of a TOML config are listed.
const Reference = "`pipeline schema --markdown`"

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
	// Long names share words, as remove_keys and remove_tags do, so the allowance grows slowly.
	length := utf8.RuneCountInString(name)
	if distance(name, best) > min((length+1)/3, 2+length/16) {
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
