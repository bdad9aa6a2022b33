package kv

import (
	"strings"

	"github.com/pipeline/pipeline/internal/lang/regex"
)

// mark stands for each byte of a separator that a lookahead has found, and markPattern matches those.
const (
	mark        = 0
	markPattern = `(?:\x00+)`
)

// lookahead finds a separator of the form X(?=Y) or X(?!Y), which one linear-time search cannot. It
// is how a value with spaces is told from the next key, as by `\s(?=\w+=)`.
type lookahead struct {
	separator, ahead *regex.Regexp
	negated          bool
}

// newLookahead returns nil unless a pattern is of that form, and cannot be matched without it.
func newLookahead(pattern string) *lookahead {
	start := lastGroup(pattern)
	if start <= 0 || regex.Check(pattern) == nil {
		return nil
	}
	group := pattern[start:]
	l := &lookahead{negated: strings.HasPrefix(group, "(?!")}
	if !l.negated && !strings.HasPrefix(group, "(?=") {
		return nil
	}
	var err error
	if l.separator, err = regex.Compile(pattern[:start]); err != nil {
		return nil
	}
	if l.ahead, err = regex.Compile(`\A(?:` + group[len("(?="):]); err != nil {
		return nil
	}
	return l
}

// lastGroup returns the start of the group that ends a pattern. It is -1 if there is none, or if the
// pattern has alternatives, of which the group would be part of the last alone.
func lastGroup(pattern string) int {
	start, end, depth, classes := -1, -1, 0, 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[':
			classes++
		case c == ']' && classes > 0:
			classes--
		case classes > 0:
		case c == '|' && depth == 0:
			return -1
		case c == '(':
			if depth == 0 {
				start = i
			}
			depth++
		case c == ')':
			depth--
			end = i + 1
		}
	}
	if end != len(pattern) {
		return -1
	}
	return start
}

// appendMarked appends text with its separators turned into marks. It stops once m has read maxRead.
func (l *lookahead) appendMarked(dst, text []byte, m *regex.Matcher, maxRead int) []byte {
	dst = append(dst, text...)
	marked := dst[len(dst)-len(text):]
	for i, c := range marked {
		if c == mark {
			marked[i] = mark + 1
		}
	}
	for from := 0; from < len(text) && m.Read <= maxRead; {
		found := m.Find(l.separator, text, from)
		if found == nil {
			break
		}
		start, end := found[0], found[1]
		from = start + 1
		if follows := m.Find(l.ahead, text[end:], 0) != nil; follows != l.negated {
			clear(marked[start:end])
			from = max(from, end)
		}
	}
	return dst
}
