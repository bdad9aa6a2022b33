package grok

import (
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Pattern is a compiled pattern, safe for concurrent use.
type Pattern struct {
	Regexp *regex.Regexp
	// Captures are in the order that their fields are to be set.
	Captures []Capture

	source  string
	library *Library
}

// Capture is a group that has a field. The field and the type are as the pattern spells them.
type Capture struct {
	Group       int
	Field, Type string
}

func nativeCaptures(names []string) []Capture {
	var captures []Capture
	for group, name := range names {
		if name != "" {
			field, kind, _ := strings.Cut(name, ":")
			captures = append(captures, Capture{Group: group, Field: field, Type: kind})
		}
	}
	return captures
}

// logstashCaptures has two quirks of Logstash's: groups of the same full name come together, and only the
// first of them keeps its type.
func logstashCaptures(names []string) []Capture {
	var captures []Capture
	first := map[string]int{}
	for group, name := range names {
		if name == "" {
			continue
		}
		c := Capture{Group: group, Field: name}
		parts := strings.Split(name, ":")
		if len(parts) > 1 {
			c.Field = parts[1]
		}
		if first[name] == 0 {
			first[name] = group
			if len(parts) > 2 {
				c.Type = parts[2]
			}
		}
		captures = append(captures, c)
	}
	slices.SortStableFunc(captures, func(a, b Capture) int { return first[names[a.Group]] - first[names[b.Group]] })
	return captures
}

// List is patterns that are tried in order.
type List struct {
	patterns []*Pattern
	index    *regex.Index
}

// NewList returns a list of the patterns.
func NewList(patterns []*Pattern) *List {
	expressions := make([]*regex.Regexp, len(patterns))
	for i, p := range patterns {
		expressions[i] = p.Regexp
	}
	return &List{patterns: patterns, index: regex.NewIndex(expressions)}
}

// Assets describes the memory of the list, and of a [Writer] for each pattern. An edit to one named
// pattern can replace all the compiled ones in a reload.
func (l *List) Assets() []sdk.Asset {
	const captureSize = 384
	var assets []sdk.Asset
	own := sdk.Asset{Size: l.index.Size(), Loading: l.index.Size()}
	for i, p := range l.patterns {
		compiled := p.Regexp.Asset()
		assets = append(assets, compiled)
		own.Size += captureSize * len(p.Captures)
		own.Loading += captureSize*len(p.Captures) + compiled.Size
		if i == 0 || p.library != l.patterns[i-1].library {
			for _, f := range p.library.files {
				assets = append(assets, sdk.Asset{ID: f, Size: f.size, Loading: f.size})
			}
		}
	}
	return append(assets, own)
}

// Search goes through the patterns of a list that match one text.
type Search struct {
	// Index is the place in the list of the pattern that has just matched, and Found is where it did.
	Index int
	Found []int
	// Err is [regex.ErrTimeout] if the search has ended early.
	Err error
	// Deadline, if set, is when to give up on further patterns that backtrack.
	Deadline time.Time

	list       *List
	matcher    *regex.Matcher
	text       []byte
	candidates []int
}

// Search begins a search, which has the matcher to itself until it ends.
func (l *List) Search(m *regex.Matcher, text []byte) Search {
	return Search{list: l, matcher: m, text: text, candidates: m.Candidates(l.index, text)}
}

// Next finds the next pattern that matches, and reports whether there is one.
func (s *Search) Next() bool {
	for len(s.candidates) > 0 && s.Err == nil {
		s.Index = s.candidates[0]
		s.candidates = s.candidates[1:]
		re := s.list.patterns[s.Index].Regexp
		if len(s.list.patterns) > 1 && !re.MayMatch(s.text) {
			continue
		}
		if re.Backtracks() && !s.Deadline.IsZero() && time.Now().After(s.Deadline) {
			s.Err = regex.ErrTimeout
			break
		}
		s.Found, s.Err = s.matcher.Search(re, s.text, 0)
		if s.Found != nil {
			return true
		}
	}
	return false
}
