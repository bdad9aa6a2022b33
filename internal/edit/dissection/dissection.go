// Package dissection parses the patterns of the dissect filter, and cuts text by them.
package dissection

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// Pattern is a prefix, and then sections of the text that each end at a delimiter.
type Pattern struct {
	Prefix   []byte
	Sections []Section
}

// Section is a %{...} of a pattern.
type Section struct {
	// Name is empty only if Modifier is ?.
	Name string
	// Modifier is +, ?, & or 0.
	Modifier byte
	// Order ranks the sections that are appended to one field.
	Order int
	// Joiner is what precedes the section when it is appended.
	Joiner []byte

	padded    bool
	delimiter []byte // empty if it takes the rest
}

// Parse reads a pattern.
func Parse(source string) (*Pattern, error) {
	prefix, rest, more := strings.Cut(source, "%{")
	if !more {
		return nil, errors.New("the pattern has no %{field}")
	}
	p := &Pattern{Prefix: []byte(prefix)}
	for joiner := " "; more; {
		key, after, closed := strings.Cut(rest, "}")
		if !closed {
			return nil, errors.New("the pattern has a %{ that no } closes")
		}
		next, err := parseSection(key)
		if err != nil {
			return nil, fmt.Errorf("%%{%s}: %w", key, err)
		}
		next.Joiner = []byte(joiner)
		joiner, rest, more = strings.Cut(after, "%{")
		if joiner == "" && more {
			return nil, fmt.Errorf("%%{%s} needs a delimiter between it and the next field", key)
		}
		next.delimiter = []byte(joiner)
		p.Sections = append(p.Sections, next)
	}
	return p, nil
}

func parseSection(key string) (s Section, err error) {
	if key != "" && strings.Contains("+?&", key[:1]) {
		s.Modifier = key[0]
		key = key[1:]
	}
	key, s.padded = strings.CutSuffix(key, "->")
	if slash := strings.LastIndexByte(key, '/'); slash >= 0 {
		if order, err := strconv.Atoi(key[slash+1:]); err == nil {
			var padded bool
			key, padded = strings.CutSuffix(key[:slash], "->")
			s.Order = order
			s.padded = s.padded || padded
		}
	}
	s.Name = key
	switch {
	case key == "" && (s.Modifier == '+' || s.Modifier == '&'):
		err = fmt.Errorf("%c alone is not a field name", s.Modifier)
	case key == "":
		s.Modifier = '?'
	case strings.IndexAny(key, "+?&") == 0:
		err = errors.New("a field takes only one of +, ? and &")
	}
	return s, err
}

// Cut leaves the text of each section in s.Values, or reports that a delimiter is missing.
func (p *Pattern) Cut(text []byte, s *edit.Scratch) bool {
	text, ok := bytes.CutPrefix(text, p.Prefix)
	s.Values = s.Values[:0]
	for i := 0; ok && i < len(p.Sections); i++ {
		section, piece := &p.Sections[i], text
		if len(section.delimiter) > 0 {
			piece, text, ok = bytes.Cut(text, section.delimiter)
			for more := section.padded; more; {
				text, more = bytes.CutPrefix(text, section.delimiter)
			}
		}
		s.Values = append(s.Values, event.TextBytes(piece))
	}
	return ok
}

// Explain says where [Pattern.Cut] fails on a text, and returns how many bytes it had read by then. The
// reason is "" if it does not fail.
func (p *Pattern) Explain(text []byte) (reason string, read int) {
	rest, ok := bytes.CutPrefix(text, p.Prefix)
	if !ok {
		return fmt.Sprintf("%s does not begin with %q", edit.Quote(text), p.Prefix), 0
	}
	for _, section := range p.Sections {
		if len(section.delimiter) == 0 {
			break
		}
		_, after, found := bytes.Cut(rest, section.delimiter)
		if !found {
			read = len(text) - len(rest)
			return fmt.Sprintf("the %q that ends %%{%s} is not in the text from byte %d on: %s", section.delimiter, section.Name, read, edit.Quote(rest)), read
		}
		rest = after
		for more := section.padded; more; {
			rest, more = bytes.CutPrefix(rest, section.delimiter)
		}
	}
	return "", len(text)
}

// FailToConvert is [event.Event.Fail] for a field whose value is not the number that it should be.
func FailToConvert(e *event.Event, name fmt.Stringer, v event.Value, tag string) {
	e.Fail(func() string { return fmt.Sprintf("%s is %s, which cannot become a number", name, edit.Describe(v)) }, tag)
}
