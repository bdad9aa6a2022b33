package dissect

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/dissection"
)

// pattern is a dissection, and the fields that its sections go to.
type pattern struct {
	*dissection.Pattern
	paths    []event.Path // of each section; zero for %{}
	target   event.Path
	fields   edit.Fields
	outputs  []output // one for each of the fields
	indirect []indirect
}

// output is a field, and the sections that make it up.
type output struct {
	path     event.Path
	sections []int
	appends  bool // to what the field holds already
}

// indirect is a field named by another section or, if key is negative, by a field of the event.
type indirect struct{ key, value int }

func compile(source string, target event.Path) (*pattern, error) {
	parsed, err := dissection.Parse(source)
	if err != nil {
		return nil, err
	}
	p := &pattern{Pattern: parsed, paths: make([]event.Path, len(parsed.Sections)), target: target}
	for i, s := range p.Sections {
		if s.Name == "" {
			continue
		}
		p.paths[i], err = event.ParsePath(s.Name)
		if err != nil {
			return nil, fmt.Errorf("%%{%s}: %w", s.Name, err)
		}
	}
	p.plan()
	return p, nil
}

// plan works out which sections go where.
func (p *pattern) plan() {
	var paths []event.Path
	for i, s := range p.Sections {
		switch s.Modifier {
		case '?':
		case '&':
			p.indirect = append(p.indirect, indirect{p.keyOf(i), i})
		default:
			path := p.target.Child(p.paths[i].Keys()...)
			if edit.IndexOf(paths, path) < 0 {
				paths = append(paths, path)
				p.outputs = append(p.outputs, output{path: path, appends: true})
			}
			p.outputs[edit.IndexOf(paths, path)].add(i, p.Sections)
		}
	}
	p.fields = edit.NewFields(paths)
}

// add keeps the last plain section first, and the appended ones after it in their order.
func (o *output) add(i int, all []dissection.Section) {
	switch {
	case all[i].Modifier == '+':
		at := slices.IndexFunc(o.sections, func(j int) bool { return all[j].Modifier == '+' && all[j].Order > all[i].Order })
		if at < 0 {
			at = len(o.sections)
		}
		o.sections = slices.Insert(o.sections, at, i)
	case o.appends:
		o.sections, o.appends = slices.Insert(o.sections, 0, i), false
	default:
		o.sections[0] = i
	}
}

// keyOf returns the section that names the field of an indirect one, or -1.
func (p *pattern) keyOf(indirect int) int {
	for i, s := range p.Sections {
		if s.Modifier != '&' && p.paths[i].String() == p.paths[indirect].String() {
			return i
		}
	}
	return -1
}

// store sets the fields of what was cut. It reports false if something is in the way of one.
func (p *pattern) store(e *event.Event, s *edit.Scratch) bool {
	s.Text = s.Text[:0]
	for i := range p.outputs {
		s.Values = append(s.Values, p.join(&p.outputs[i], e, s))
	}
	stored := p.fields.Set(e, s.Values[len(p.Sections):])
	for _, field := range p.indirect {
		var key event.Value
		if field.key < 0 {
			key = e.Get(p.paths[field.value])
		} else {
			key = s.Values[field.key]
		}
		if name := key.Bytes(); len(name) > 0 && key.Kind() != event.Null {
			stored = edit.SetSent(e, p.target, name, s.Values[field.value]) && stored
		}
	}
	return stored
}

func (p *pattern) join(o *output, e *event.Event, s *edit.Scratch) event.Value {
	first, rest := s.Values[o.sections[0]], o.sections[1:]
	if o.appends {
		if old := e.Get(o.path); old.Kind() > event.Null {
			first, rest = old, o.sections
		}
	}
	if len(rest) == 0 {
		return first
	}
	start := len(s.Text)
	s.Text = append(s.Text, first.Bytes()...)
	for _, i := range rest {
		s.Text = append(append(s.Text, p.Sections[i].Joiner...), s.Values[i].Bytes()...)
	}
	return event.TextBytes(s.Text[start:])
}
