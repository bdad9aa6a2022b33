package filter

import (
	"bytes"
	"iter"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// rubySpace is what Ruby's strip removes.
const rubySpace = "\x00\t\n\v\f\r "

// mapTexts changes the fields that an option lists, if they hold text or a list.
func (m *mutations) mapTexts(option string, f func(*event.Event, event.Value, *edit.Scratch) event.Value) {
	for _, target := range m.o.Fields(option) {
		m.add(option, target, func(e *event.Event, s *edit.Scratch) bool {
			v := target.Get(e)
			if v.Kind() != event.String && v.Kind() != event.Array {
				return true
			}
			return target.Set(e, s.Mapped(e, v, f))
		})
	}
}

func (m *mutations) changeCase(option edit.Case) {
	m.mapTexts(string(option), func(_ *event.Event, v event.Value, s *edit.Scratch) event.Value {
		if v.Kind() != event.String {
			return v
		}
		s.Text = appendRubyCase(s.Text[:0], option, v.Bytes())
		return event.TextBytes(s.Text)
	})
}

// appendRubyCase is [edit.Case.Append], with the letters in common use that Ruby turns into two.
func appendRubyCase(dst []byte, c edit.Case, text []byte) []byte {
	switch {
	case c == "uppercase" && bytes.Contains(text, []byte("ß")):
		text = bytes.ReplaceAll(text, []byte("ß"), []byte("ss"))
	case c == "lowercase" && bytes.Contains(text, []byte("İ")):
		text = bytes.ReplaceAll(text, []byte("İ"), []byte("i\u0307"))
	}
	return c.Append(dst, text)
}

func (m *mutations) strip() {
	m.mapTexts("strip", func(_ *event.Event, v event.Value, _ *edit.Scratch) event.Value {
		if v.Kind() != event.String {
			return event.Value{}
		}
		return event.TextBytes(bytes.Trim(v.Bytes(), rubySpace))
	})
}

func (m *mutations) split() {
	for _, entry := range m.o.Hash("split") {
		target := m.o.ParseField("split", entry.Key)
		separator := []byte(entry.Value.String())
		m.add("split", target, func(e *event.Event, s *edit.Scratch) bool {
			v := target.Get(e)
			if v.Kind() != event.String {
				return true
			}
			s.List = s.List[:0]
			for piece := range rubySplit(v.Bytes(), separator) {
				s.List = edit.AppendElement(s.List, event.TextBytes(piece))
				if !edit.Fits(e, s.List) {
					return false
				}
			}
			return target.Set(e, s.EndList())
		})
	}
}

// rubySplit yields the pieces of text as Ruby's split does: one space stands for any run of white space,
// and empty pieces at the end are left out.
func rubySplit(text, separator []byte) iter.Seq[[]byte] {
	if string(separator) == " " {
		return bytes.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' || r == 0 || '\t' <= r && r <= '\r' })
	}
	return func(yield func([]byte) bool) {
		empty := 0
		for piece := range bytes.SplitSeq(text, separator) {
			if len(piece) == 0 {
				empty++
				continue
			}
			for ; empty > 0; empty-- {
				if !yield(nil) {
					return
				}
			}
			if !yield(piece) {
				return
			}
		}
	}
}

func (m *mutations) join() {
	for _, entry := range m.o.Hash("join") {
		target := m.o.ParseField("join", entry.Key)
		separator := entry.Value.String()
		m.add("join", target, func(e *event.Event, s *edit.Scratch) bool {
			v := target.Get(e)
			if v.Kind() != event.Array {
				return true
			}
			s.Text = appendRubyJoin(s.Text[:0], e, v, separator)
			return target.Set(e, event.TextBytes(s.Text))
		})
	}
}

// appendRubyJoin stops short if the event has no room for the text.
func appendRubyJoin(dst []byte, e *event.Event, v event.Value, separator string) []byte {
	if v.Kind() != event.Array {
		return field.AppendString(dst, v)
	}
	between := ""
	for element := range v.Elements() {
		dst = append(dst, between...)
		dst = appendRubyJoin(dst, e, element, separator)
		between = separator
		if !edit.Fits(e, dst) {
			break
		}
	}
	return dst
}
