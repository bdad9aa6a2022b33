package field

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// Template is text in Logstash's sprintf format: %{name} and %{[a][b]} are fields, and %{+YYYY.MM.dd},
// %{{yyyy.MM.dd}} and %{+%s} the event's time. A reference to a missing field stays as it is written.
type Template struct {
	source string
	parts  []part
}

type part struct {
	text  string // literal text, or the reference as written
	field Ref
	time  event.Template
	now   bool
}

// ParseTemplate compiles a template. A %{ that nothing closes is literal text.
func ParseTemplate(source string) (Template, error) {
	t := Template{source: source}
	for rest := source; rest != ""; {
		literal, after, _ := strings.Cut(rest, "%{")
		inside, after, closed := strings.Cut(after, "}")
		if !closed {
			t.parts = append(t.parts, part{text: rest})
			break
		}
		if strings.HasPrefix(inside, "{") && strings.HasPrefix(after, "}") {
			inside += "}"
			after = after[1:]
		}
		reference, err := parseReference(inside)
		if err != nil {
			return Template{}, fmt.Errorf("%%{%s}: %w", inside, err)
		}
		if literal != "" {
			t.parts = append(t.parts, part{text: literal})
		}
		t.parts = append(t.parts, reference)
		rest = after
	}
	return t, nil
}

func parseReference(inside string) (part, error) {
	p := part{text: "%{" + inside + "}"}
	var err error
	switch {
	case inside == "{TIME_NOW}":
		p.now = true
	case inside == "":
		p.time, err = event.ParseTemplate("%{+%s}") // as Logstash reads it
	case strings.HasPrefix(inside, "+"):
		p.time, err = event.ParseTemplate(p.text)
	case strings.HasPrefix(inside, "{") && strings.HasSuffix(inside, "}"):
		p.time, err = event.ParseTemplate("%{+" + jodaPattern(inside[1:len(inside)-1]) + "}")
	default:
		// Logstash finds a bad reference only when an event reaches it, so configs that run can hold
		// one. It names no field, and stays as it is written.
		p.field, _ = Parse(inside)
	}
	return p, err
}

// jodaPattern respells a java.time pattern for a time in UTC.
func jodaPattern(java string) string {
	var joda strings.Builder
	for java != "" {
		run := len(java) - len(strings.TrimLeft(java, java[:1]))
		switch java[0] {
		case '\'':
			quoted, _, _ := strings.Cut(java[1:], "'")
			run = min(len(quoted)+2, len(java))
			joda.WriteString(java[:run])
		case 'u':
			joda.WriteString(strings.Repeat("y", run))
		case 'Y':
			joda.WriteString(strings.Repeat("x", run))
		case 'L':
			joda.WriteString(strings.Repeat("M", run))
		case 'X', 'V':
			joda.WriteString("'Z'")
		case 'Z':
			joda.WriteString("+0000")
		case 'x':
			joda.WriteString([...]string{"+00", "+0000", "+00:00"}[min(run, 3)-1])
		default:
			joda.WriteString(java[:run])
		}
		java = java[run:]
	}
	return joda.String()
}

// String returns the template as it was written.
func (t Template) String() string { return t.source }

// IsLiteral reports whether the template gives [Template.String] for every event.
func (t Template) IsLiteral() bool {
	return len(t.parts) == 0 || len(t.parts) == 1 && t.parts[0].isLiteral()
}

func (p *part) isLiteral() bool { return p.field.IsZero() && p.time.IsZero() && !p.now }

// Native returns the template as a TOML setting spells it.
func (t Template) Native() (string, error) {
	var text strings.Builder
	for _, p := range t.parts {
		switch {
		case p.now:
			return "", errors.New("%{{TIME_NOW}} works only in filters: put it in a field of [@metadata] first")
		case !p.time.IsZero():
			text.WriteString(p.time.String())
		case !p.field.IsZero() && strings.Contains(p.text, "."):
			text.WriteString("%{" + p.field.String() + "}")
		default:
			text.WriteString(p.text)
		}
	}
	return text.String(), nil
}

// Append appends the template's text for an event. It stops short if the event has no room for it: see
// event.Event.Reserve.
func (t Template) Append(dst []byte, e *event.Event) []byte {
	for i := range t.parts {
		p := &t.parts[i]
		switch v := p.field.Get(e); {
		case v.Kind() > event.Null:
			dst = appendJoined(dst, v)
		case !p.time.IsZero():
			dst = p.time.Append(dst, e)
		case p.now:
			dst = append(dst, event.Timestamp(nil, time.Now()).Bytes()...)
		default:
			dst = append(dst, p.text...)
		}
		if !edit.Fits(e, dst) {
			break
		}
	}
	return dst
}

// Value returns the template's text for an event. It uses s.Text.
func (t Template) Value(e *event.Event, s *edit.Scratch) event.Value {
	if t.IsLiteral() {
		return event.Text(t.source)
	}
	s.Text = t.Append(s.Text[:0], e)
	return event.TextBytes(s.Text)
}

// appendJoined appends a value's text, and a list's elements with commas between them.
func appendJoined(dst []byte, v event.Value) []byte {
	if v.Kind() == event.Null {
		return dst
	}
	if v.Kind() == event.Object {
		return appendPlainJSON(dst, v)
	}
	if v.Kind() != event.Array {
		return append(dst, v.Bytes()...)
	}
	separator := ""
	for element := range v.Elements() {
		dst = appendJoined(append(dst, separator...), element)
		separator = ","
	}
	return dst
}

// Name is a field reference that may be a template, such as "[counts][%{level}]".
type Name struct {
	fixed    Ref
	template Template
}

// ParseName compiles a name.
func ParseName(source string) (Name, error) {
	template, err := ParseTemplate(source)
	name := Name{template: template}
	if err == nil && template.IsLiteral() {
		name.fixed, err = Parse(source)
	}
	return name, err
}

// Resolve returns the field that the name stands for in an event. It is zero if the event's values do
// not make a valid reference.
func (n *Name) Resolve(e *event.Event) Ref {
	if !n.fixed.IsZero() {
		return n.fixed
	}
	return n.expand(e)
}

func (n *Name) expand(e *event.Event) Ref {
	var scratch [128]byte
	r, _ := Parse(string(n.template.Append(scratch[:0], e)))
	return r
}
