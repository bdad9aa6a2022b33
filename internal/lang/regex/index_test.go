package regex

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnIndexLeavesOutNoExpressionThatMatches(t *testing.T) {
	atoms := strings.Fields(`ab abc bca: (?i:AbCK) (?i:éab) (?:abc|bca|ccc) (?:abc|b) (?:cab)? (?:bb)+ . \d a\x{FFFD}b (?=ab) (?!bca) (?<=cab)`)
	pieces := rapid.SampledFrom([]string{"a", "b", "c", "ab", "abc", "bca:", "ABC", "k", "\u212A", "É", "1", "\xff", "cab", "ccc"})
	m := new(Matcher)
	rapid.Check(t, func(t *rapid.T) {
		list := make([]*Regexp, rapid.IntRange(0, 70).Draw(t, "expressions"))
		sources := make([]string, len(list))
		for i := range list {
			sources[i] = strings.Join(rapid.SliceOfN(rapid.SampledFrom(atoms), 1, 2).Draw(t, "atoms"), "")
			list[i] = mustCompileRuby(t, sources[i])
		}
		x := NewIndex(list)
		text := []byte(strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "text"), ""))
		candidates := m.Candidates(x, text)
		for i, re := range list {
			if referenceFind(re.program, string(text)) != nil && (!slices.Contains(candidates, i) || !re.MayMatch(text)) {
				t.Fatalf("%s matches %q, and is not among %v", sources[i], text, candidates)
			}
		}
		if !slices.IsSorted(candidates) {
			t.Fatalf("%v are out of order", candidates)
		}
	})
}

func TestAnIndexPicksFewOfManySimilarExpressions(t *testing.T) {
	for _, format := range []string{`^\S+ app%d: connection from (\d+)`, `(?i)\w+ APP%d: `, `(?:web%[1]d: |app%[1]d: )\w+`} {
		var list []*Regexp
		for i := range 200 {
			list = append(list, mustCompileRuby(t, fmt.Sprintf(format, i)))
		}
		x := NewIndex(list)
		for i := range list {
			candidates := new(Matcher).Candidates(x, fmt.Appendf(nil, "host app%d: connection from 10", i))
			if len(candidates) > 3 || !slices.Contains(candidates, i) {
				t.Fatalf("%s: the candidates for %d are %v", format, i, candidates)
			}
		}
	}
}
