package grok

import (
	"fmt"
	"sort"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

// Failure says how far the closest pattern of a list got in a text.
type Failure struct {
	// Pattern is the pattern's place in the list.
	Pattern int
	// Start and End enclose the text that the pattern matched before it came to Piece.
	Start, End int
	// Piece is the first part of the pattern that does not fit, such as %{INT:code}.
	Piece string
	// After is the piece before Piece, if Piece is too short to be found in the pattern without it.
	After string
	// Within is the named pattern that Piece is part of, or empty if that is the list's own.
	Within string
	// Untried is how many of the list's patterns there was no time to look at.
	Untried int
}

const (
	// explainTime is for how long further patterns are compared with the first.
	explainTime = time.Second
	// pieceTimeout bounds each search for a part of a pattern that backtracks. A pattern takes about ten.
	pieceTimeout = 100 * time.Millisecond
)

// Describe puts the failure into a sentence.
func (f Failure) Describe(text []byte) string {
	const shown = 40
	piece := "`" + f.Piece + "`"
	if strings.Trim(f.Piece, " ") == "" {
		piece = "the space"
	}
	if f.After != "" {
		piece += " after `" + f.After + "`"
	}
	if f.Within != "" {
		piece += " (in " + f.Within + ")"
	}
	if f.Start == f.End {
		return fmt.Sprintf("pattern %d fails at its start: %s does not fit %.*q", f.Pattern+1, piece, shown, text[f.End:])
	}
	matched := string(text[f.Start:f.End])
	if len(matched) > shown {
		matched = "..." + strings.ToValidUTF8(matched[len(matched)-shown:], "")
	}
	rest := "the end of the text"
	if f.End < len(text) {
		rest = fmt.Sprintf("%.*q", shown, text[f.End:])
	}
	return fmt.Sprintf("pattern %d matches %q, up to byte %d, and then %s does not fit %s", f.Pattern+1, matched, f.End, piece, rest)
}

// Explain finds the pattern that matches the most of a text. ok is false if a pattern matches the text, or
// the list is empty. It compiles parts of every pattern, so it is for a person who asks about one event.
func (l *List) Explain(text []byte) (closest Failure, ok bool) {
	m := new(regex.Matcher)
	deadline := time.Now().Add(explainTime)
	for i, p := range l.patterns {
		if m.Find(p.Regexp, text, 0) != nil {
			return Failure{}, false
		}
		library := *p.library
		library.Timeout = pieceTimeout
		for _, pieces := range library.split(p.source, "") {
			if ok && time.Now().After(deadline) {
				closest.Untried = len(l.patterns) - i
				return closest, true
			}
			if len(pieces) == 0 { // it would have matched, had an earlier alternative not timed out
				continue
			}
			f := library.explain(pieces, m, text)
			f.Pattern = i
			if !ok || f.End-f.Start > closest.End-closest.Start {
				closest, ok = f, true
			}
		}
	}
	return closest, ok
}

// ExplainField says why no pattern matches the named field, or the first text of a list. It returns "" if one does.
func (l *List) ExplainField(name string, v event.Value) string {
	for first := range v.Elements() {
		v = first
		break
	}
	if v.Kind() <= event.Null {
		return "the event has no field " + name
	}
	failure, ok := l.Explain(v.Bytes())
	if !ok {
		return ""
	}
	reason := name + ": " + failure.Describe(v.Bytes())
	if failure.Untried > 0 {
		reason += fmt.Sprintf(" (there was no time to compare the last %d of the patterns)", failure.Untried)
	}
	return reason
}

// explain looks for the longest run of pieces, from the first on, that matches. All together must not.
func (l *Library) explain(pieces []piece, m *regex.Matcher, text []byte) Failure {
	find := func(n int) []int {
		var source strings.Builder
		for _, p := range pieces[:n] {
			source.WriteString(p.source)
		}
		p, err := l.Compile(source.String())
		if err != nil { // it refers to a group that comes later
			return nil
		}
		return m.Find(p.Regexp, text, 0)
	}
	n := sort.Search(len(pieces)-1, func(n int) bool { return find(n+1) == nil })
	f := Failure{Piece: pieces[n].source, Within: pieces[n].within}
	if n > 0 && len(strings.Trim(f.Piece, ` \+*`)) <= 1 && len(pieces[n-1].source) > 1 { // a separator, such as a space, a comma or \s+
		f.After = pieces[n-1].source
	}
	// A piece that takes any text says nothing about how far the pattern fits.
	for n > 0 && l.takesAnything(pieces[n-1].source) {
		n--
	}
	if found := find(n); found != nil {
		f.Start, f.End = found[0], found[1]
	}
	return f
}

func (l *Library) takesAnything(source string) bool {
	if r, rest, ok := l.cutReference(source); ok && rest == "" {
		source, _ = l.lookup(r.name)
	}
	return source == ".*" || source == ".*?"
}
