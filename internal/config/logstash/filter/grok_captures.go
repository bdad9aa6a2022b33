package filter

import (
	"bytes"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/internal/lang/grok"
)

// grokCaptures says where those of one pattern go.
type grokCaptures struct {
	writer *grok.Writer
	fields []grokField // by capture
}

type grokField struct {
	// Ref is zero if the capture's name is not a field reference. Logstash loads such a pattern, and fails
	// on the events that give the capture a value.
	field.Ref
	overwrite, isTimestamp bool
}

func newGrokCaptures(p *grok.Pattern, g *grokOptions) grokCaptures {
	fields := make([]grokField, len(p.Captures))
	destinations := make([]grok.Destination, len(p.Captures))
	for i, capture := range p.Captures {
		f := &fields[i]
		if named, err := field.Parse(capture.Field); err == nil {
			f.Ref = g.target.Child(named.Path().Keys()...)
		}
		f.overwrite = slices.Contains(g.overwrite, capture.Field)
		f.isTimestamp = f.String() == "[@timestamp]"
		d := grok.Destination{Group: capture.Group, Path: f.Path(), KeepAbsent: g.keepEmpty}
		switch capture.Type {
		case "int":
			d.Convert = grokInteger
		case "float":
			d.Convert = grokFloat
		}
		d.KeepEmpty = g.keepEmpty || d.Convert != nil // no text converts to 0
		destinations[i] = d
	}
	return grokCaptures{writer: grok.NewWriter(destinations), fields: fields}
}

func grokInteger(text []byte) event.Value {
	const safeDigits = 18
	n := int64(0)
	for _, c := range text {
		if c-'0' > 9 || len(text) > safeDigits {
			return rubyToInteger(withoutDigitSeparators(text))
		}
		n = 10*n + int64(c-'0')
	}
	return event.Int(n)
}

// grokFloat is Ruby's to_f: the number that text starts with, or 0.
func grokFloat(text []byte) event.Value {
	text = bytes.TrimLeft(withoutDigitSeparators(text), rubySpace)
	f, _ := edit.Float(text[:edit.NumberLength(text)]).Float()
	return field.Float(f)
}

// withoutDigitSeparators removes the underscores that Ruby allows between digits.
func withoutDigitSeparators(text []byte) []byte {
	if bytes.IndexByte(text, '_') < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i, c := range text {
		if c != '_' || i == 0 || i == len(text)-1 || text[i-1]-'0' > 9 || text[i+1]-'0' > 9 {
			plain = append(plain, c)
		}
	}
	return plain
}

// store sets the fields of a match. It stops, and reports false, at one that cannot be set.
func (c *grokCaptures) store(e *event.Event, text []byte, found []int, s *edit.Scratch) bool {
	return c.writer.Write(e, text, found, s, func(i int, v event.Value) bool { return c.fields[i].add(e, v, s) })
}

func (f *grokField) add(e *event.Event, v event.Value, s *edit.Scratch) bool {
	switch {
	case f.IsZero():
		return false
	case f.isTimestamp: // text cannot replace it, and is not added to it
		return !f.overwrite
	case f.overwrite:
		return f.Set(e, v)
	}
	switch f.Get(e).Kind() {
	case event.Missing, event.Null:
		return f.Set(e, v)
	case event.String, event.Array:
		return f.Add(e, v, s)
	}
	return true // a number, a boolean or an object is left alone
}
