package prune

import (
	"cmp"
	"errors"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

// maxPattern bounds an expression that an event helps to spell.
const maxPattern = 1 << 10

// pattern is a regular expression, or a template for one.
type pattern struct {
	fixed    *regex.Regexp
	template event.Template
}

func newPattern(source string, interpolate bool) (p pattern, err error) {
	if interpolate {
		p.template, err = event.ParseTemplate(source)
	}
	if err == nil && p.template.IsLiteral() {
		p.fixed, err = regex.CompileRuby(source, regex.Options{})
	}
	return p, err
}

// matcher matches patterns for one event.
type matcher struct {
	*edit.Scratch
	// failed says that an expression was invalid or took too long.
	failure error // why an expression could not be used, or nil
}

var errBadTemplate = errors.New("with the event's fields filled in, a pattern is too long or is not a regular expression")

// resolve appends the expression of each pattern for an event, or nil for an invalid one.
func (m *matcher) resolve(dst []*regex.Regexp, e *event.Event, patterns ...pattern) []*regex.Regexp {
	for _, p := range patterns {
		re := p.fixed
		if re == nil {
			m.Text = p.template.Append(m.Text[:0], e)
			if len(m.Text) <= maxPattern {
				re, _ = regex.CompileRuby(string(m.Text), regex.Options{})
			}
			if re == nil {
				m.failure = errBadTemplate
			}
		}
		dst = append(dst, re)
	}
	return dst
}

// matches reports whether any of the expressions matches text.
func (m *matcher) matches(text []byte, expressions ...*regex.Regexp) bool {
	for _, re := range expressions {
		// After a failure none may take its time limit again, for each of thousands of fields.
		if re == nil || m.failure != nil && re.Backtracks() {
			continue
		}
		found, err := m.Matcher.Search(re, text, 0)
		if found != nil {
			return true
		}
		m.failure = cmp.Or(m.failure, err)
	}
	return false
}
