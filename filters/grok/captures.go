package grok

import (
	"bytes"
	"fmt"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/grok"
)

// captures says where those of one pattern go.
type captures struct {
	writer *grok.Writer
	fields []field // by capture
}

type field struct {
	path      event.Path
	overwrite bool
	repeated  bool // an earlier capture has the same field
}

func newCaptures(p *grok.Pattern, c *config) (captures, error) {
	var destinations []grok.Destination
	var fields []field
	var paths []event.Path
	for _, capture := range p.Captures {
		convert, known := converter(capture.Type)
		if !known {
			return captures{}, fmt.Errorf("the capture %s has the type %q: use int, float or boolean", capture.Field, capture.Type)
		}
		named, err := event.ParsePath(capture.Field)
		if err != nil {
			return captures{}, err
		}
		path := c.Target.Child(named.Keys()...)
		fields = append(fields, field{
			path:      path,
			overwrite: edit.IndexOf(c.Overwrite, named) >= 0 || edit.IndexOf(c.Overwrite, path) >= 0,
			repeated:  edit.IndexOf(paths, path) >= 0,
		})
		paths = append(paths, path)
		destinations = append(destinations, grok.Destination{
			Group:      capture.Group,
			Path:       path,
			Convert:    convert,
			KeepEmpty:  c.KeepEmptyCaptures,
			KeepAbsent: c.KeepEmptyCaptures,
		})
	}
	return captures{writer: grok.NewWriter(destinations), fields: fields}, nil
}

func converter(kind string) (convert func([]byte) event.Value, known bool) {
	switch kind {
	case "int", "long", "integer":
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
func (c *captures) store(e *event.Event, text []byte, found []int, s *edit.Scratch) bool {
	stored := true
	c.writer.Write(e, text, found, s, func(i int, v event.Value) bool {
		if !c.fields[i].repeated || v.Kind() != event.Null {
			stored = c.fields[i].add(e, v, s) && stored
		}
		return true
	})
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
