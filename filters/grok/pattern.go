package grok

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

// pattern is an entry of `match`, and where its captures go.
type pattern struct {
	regexp    *regex.Regexp
	captures  []capture
	fields    []field // each once, however many captures name it
	layout    *event.Layout
	keepEmpty bool
}

type capture struct {
	group, field int
	convert      func([]byte) event.Value // nil for text
}

type field struct {
	path      event.Path
	overwrite bool
}

func newPattern(source string, custom library, c *config) (*pattern, error) {
	re, err := custom.compile(source)
	if err != nil {
		return nil, err
	}
	p := &pattern{regexp: re, keepEmpty: c.KeepEmptyCaptures}
	var paths []event.Path
	for group, name := range re.Names() {
		if name == "" {
			continue
		}
		name, kind, _ := strings.Cut(name, ":")
		convert, known := converter(kind)
		if !known {
			return nil, fmt.Errorf("the capture %s has the type %q: use int, float or boolean", name, kind)
		}
		named, err := event.ParsePath(name)
		if err != nil {
			return nil, err
		}
		path := c.Target.Child(named.Keys()...)
		i := edit.IndexOf(paths, path)
		if i < 0 {
			overwrite := edit.IndexOf(c.Overwrite, named) >= 0 || edit.IndexOf(c.Overwrite, path) >= 0
			i = len(paths)
			paths = append(paths, path)
			p.fields = append(p.fields, field{path, overwrite})
		}
		p.captures = append(p.captures, capture{group: group, field: i, convert: convert})
	}
	p.layout = event.NewLayout(paths)
	return p, nil
}

func converter(kind string) (convert func([]byte) event.Value, known bool) {
	switch kind {
	case "int", "long":
		return leadingNumber(edit.Integer, event.Int(0)), true
	case "float", "double":
		return leadingNumber(edit.Float, event.Float(0)), true
	case "bool", "boolean":
		return func(text []byte) event.Value { return event.Boolean(bytes.EqualFold(text, []byte("true"))) }, true
	}
	return nil, kind == "" || kind == "string"
}

// leadingNumber converts as Logstash does: "12ms" is 12, and "-" is 0.
func leadingNumber(parse func([]byte) event.Value, zero event.Value) func([]byte) event.Value {
	return func(text []byte) event.Value {
		if v := parse(text); v.Exists() {
			return v
		}
		text = bytes.TrimSpace(text)
		if v := parse(text[:edit.NumberLength(text)]); v.Exists() {
			return v
		}
		return zero
	}
}

// store sets the fields of a match. It reports false if something in the event is in the way of one.
func (p *pattern) store(e *event.Event, text []byte, found []int, s *edit.Scratch) bool {
	// The first capture of each field goes through the layout. Further ones follow those in values.
	values := slices.Grow(s.Values[:0], len(p.fields))[:len(p.fields)]
	clear(values)
	var few [8]int
	repeated := few[:0]
	for i := range p.captures {
		c := &p.captures[i]
		start, end := found[2*c.group], found[2*c.group+1]
		if start < 0 || start == end && !p.keepEmpty {
			continue
		}
		slot := c.field
		if values[slot].Exists() {
			slot = len(values)
			values = append(values, event.Value{})
			repeated = append(repeated, c.field)
		}
		if c.convert == nil {
			values[slot] = event.TextBytes(text[start:end])
		} else {
			values[slot] = c.convert(text[start:end])
		}
	}
	for i := 0; p.keepEmpty && i < len(p.fields); i++ {
		if !values[i].Exists() {
			values[i] = event.Nil()
		}
	}
	s.Values = values
	p.layout.Add(e, values)
	stored := true
	for i := range values {
		if !values[i].Exists() {
			continue
		}
		field := i
		if i >= len(p.fields) {
			field = repeated[i-len(p.fields)]
		}
		stored = p.fields[field].add(e, values[i], s) && stored
	}
	return stored
}

func (f *field) add(e *event.Event, v event.Value, s *edit.Scratch) bool {
	if f.overwrite {
		return e.Set(f.path, v)
	}
	// As in Logstash, an object is left alone.
	if old := e.Get(f.path); old.Kind() == event.Object || old.Exists() && v.Kind() == event.Null {
		return true
	}
	return s.Add(e, f.path, v)
}
