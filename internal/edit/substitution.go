package edit

import (
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

// A substitution fails rather than let a sender choose how much memory or time it takes. Its limits
// are multiples of the field's size plus slack.
const (
	maxPasses = 256
	slack     = 128
)

// What a [Replacement] can take from the text beside a group of the match.
const (
	NoGroup     = -1
	BeforeMatch = -2
	AfterMatch  = -3
)

// Substitution replaces every match of a pattern.
type Substitution struct {
	Pattern *regex.Regexp
	Parts   []Replacement
	// MaxGrowth is how many times larger a field may become.
	MaxGrowth int
}

// Replacement is a part of what replaces a match: a template, then a group of the match.
type Replacement struct {
	Template interface {
		Append(dst []byte, e *event.Event) []byte
	}
	Group int
}

// Apply returns what becomes of text, or of each text in a list. It is Missing if that would pass a
// limit. It uses s.Text and s.List.
func (g *Substitution) Apply(e *event.Event, v event.Value, s *Scratch) event.Value {
	size := len(v.Bytes()) + slack
	room := g.MaxGrowth * size
	maxRead := s.Matcher.Read + maxPasses*size
	return s.Mapped(e, v, func(e *event.Event, v event.Value, s *Scratch) event.Value {
		if v.Kind() != event.String {
			return v
		}
		if !g.replace(e, v.Bytes(), s, room, maxRead) {
			return event.Value{}
		}
		room -= len(s.Text)
		return event.TextBytes(s.Text)
	})
}

// replace leaves its result in s.Text, unless that would pass a limit.
func (g *Substitution) replace(e *event.Event, text []byte, s *Scratch, room, maxRead int) bool {
	s.Text = s.Text[:0]
	copied := 0
	for from := 0; from <= len(text); {
		found, err := s.Search(g.Pattern, text, from)
		if err != nil {
			return false
		}
		if found == nil {
			break
		}
		s.Text = append(s.Text, text[copied:found[0]]...)
		for _, part := range g.Parts {
			s.Text = part.Template.Append(s.Text, e)
			s.Text = append(s.Text, group(text, found, part.Group)...)
			if !Fits(e, s.Text) {
				return false
			}
		}
		if len(s.Text) > room || s.Matcher.Read > maxRead {
			return false
		}
		copied = found[1]
		from = found[1]
		if found[0] == found[1] {
			_, width := utf8.DecodeRune(text[from:])
			from += max(width, 1)
		}
	}
	s.Text = append(s.Text, text[copied:]...)
	return len(s.Text) <= room
}

func group(text []byte, found []int, n int) []byte {
	switch {
	case n == BeforeMatch:
		return text[:found[0]]
	case n == AfterMatch:
		return text[found[1]:]
	case n == NoGroup || found[2*n] < 0:
		return nil
	}
	return text[found[2*n]:found[2*n+1]]
}

// Search is for a loop over the matches in one text, which starts from 0 and goes on from further in.
func (s *Scratch) Search(re *regex.Regexp, text []byte, from int) ([]int, error) {
	if from == 0 {
		return s.Matcher.Search(re, text, 0)
	}
	return s.Matcher.Next(re, text, from)
}

// Matches reports whether an expression matches a text, for a caller that has no [Scratch].
func Matches(re *regex.Regexp, text []byte) (bool, error) {
	s := scratches.Get().(*Scratch)
	defer scratches.Put(s)
	found, err := s.Matcher.Search(re, text, 0)
	return found != nil, err
}
