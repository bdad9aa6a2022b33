package event

import (
	"fmt"
	"io"
	"strings"
)

// Template is text with references to an event: %{a.b} is a field, and %{+yyyy.MM.dd} its time in
// UTC. As in Logstash, a reference to a missing field stays as it is written, and an array's
// elements are joined by commas.
type Template struct {
	source string
	parts  []templatePart
}

type templatePart struct {
	text  string // literal text, or the reference as written
	field Path
	time  timeFormat
}

// ParseTemplate compiles a template.
func ParseTemplate(source string) (Template, error) {
	t := Template{source: source}
	for rest := source; rest != ""; {
		literal, after, found := strings.Cut(rest, "%{")
		if literal != "" {
			t.parts = append(t.parts, templatePart{text: literal})
		}
		if !found {
			break
		}
		name, after, closed := strings.Cut(after, "}")
		if !closed {
			return Template{}, fmt.Errorf("template %q has a %%{ that no } closes", source)
		}
		part := templatePart{text: "%{" + name + "}"}
		var err error
		if format, ok := strings.CutPrefix(name, "+"); ok {
			part.time, err = parseTimeFormat(format)
		} else {
			part.field, err = ParsePath(name)
		}
		if err != nil {
			return Template{}, fmt.Errorf("template %q: %w", source, err)
		}
		t.parts, rest = append(t.parts, part), after
	}
	return t, nil
}

// UnmarshalText lets a Template be a setting.
func (t *Template) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTemplate(string(text))
	return err
}

// String returns the template as it was written.
func (t Template) String() string { return t.source }

// IsZero reports whether the template is empty.
func (t Template) IsZero() bool { return t.source == "" }

// IsLiteral reports whether the template gives [Template.String] for every event.
func (t Template) IsLiteral() bool { return !strings.Contains(t.source, "%{") }

// Append appends the template's text for an event. In a filter it stops short if there is no room
// for it: see [Event.Reserve].
func (t Template) Append(dst []byte, e *Event) []byte { return t.AppendEscaped(dst, e, nil) }

// AppendEscaped is [Template.Append], with whatever comes from the event's fields appended by
// escape. It keeps a sender's text from becoming part of a path's or a header's structure.
func (t Template) AppendEscaped(dst []byte, e *Event, escape func(dst, text []byte) []byte) []byte {
	if escape == nil {
		escape = func(dst, text []byte) []byte { return append(dst, text...) }
	}
	for i := range t.parts {
		part := &t.parts[i]
		if part.time != nil {
			dst = part.time.append(dst, e.Time())
			continue
		}
		var v Value
		if !part.field.IsZero() {
			v = e.Get(part.field)
		}
		// What is built here is stored afterwards, so it takes twice its size.
		if len(v.text) > 0 && len(dst)+len(v.text) > large && !e.Reserve(2*(len(dst)+len(v.text))) {
			return dst
		}
		switch v.kind {
		case Missing, Null:
			dst = append(dst, part.text...)
		case Array:
			separator := ""
			for element := range v.Elements() {
				dst, separator = escape(append(dst, separator...), element.Bytes()), ","
			}
		default:
			dst = escape(dst, v.Bytes())
		}
	}
	return dst
}

// Write writes what [Template.Append] would append. It holds no copy of a large field while w blocks.
func (t Template) Write(w io.Writer, e *Event) error {
	for i := range t.parts {
		if err := t.parts[i].write(w, e); err != nil {
			return err
		}
	}
	return nil
}

func (p *templatePart) write(w io.Writer, e *Event) error {
	if p.time != nil {
		return TextBytes(p.time.append(nil, e.Time())).write(w)
	}
	var v Value
	if !p.field.IsZero() {
		v = e.getInPlace(p.field)
	}
	if v.kind <= Null {
		return Text(p.text).write(w)
	}
	if v.kind != Array {
		return v.write(w)
	}
	separator := ""
	for element := range v.Elements() {
		if err := Text(separator).write(w); err != nil {
			return err
		}
		if err := element.write(w); err != nil {
			return err
		}
		separator = ","
	}
	return nil
}
