package dissect

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// pattern is a prefix, and then sections of the text that each end at a delimiter.
type pattern struct {
	prefix   []byte
	sections []section
	target   event.Path
	fields   edit.Fields
	outputs  []output // one for each of the fields
	indirect []indirect
}

type section struct {
	path      event.Path // zero for %{}
	modifier  byte       // +, ?, & or 0
	order     int
	padded    bool
	joiner    []byte // what precedes it when it is appended
	delimiter []byte // empty if it takes the rest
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
	prefix, rest, more := strings.Cut(source, "%{")
	if !more {
		return nil, errors.New("the pattern has no %{field}")
	}
	p := &pattern{prefix: []byte(prefix), target: target}
	for joiner := " "; more; {
		key, after, closed := strings.Cut(rest, "}")
		if !closed {
			return nil, errors.New("the pattern has a %{ that no } closes")
		}
		next, err := parseSection(key)
		if err != nil {
			return nil, fmt.Errorf("%%{%s}: %w", key, err)
		}
		next.joiner = []byte(joiner)
		joiner, rest, more = strings.Cut(after, "%{")
		if joiner == "" && more {
			return nil, fmt.Errorf("%%{%s} needs a delimiter between it and the next field", key)
		}
		next.delimiter = []byte(joiner)
		p.sections = append(p.sections, next)
	}
	p.plan()
	return p, nil
}

func parseSection(key string) (s section, err error) {
	if key != "" && strings.Contains("+?&", key[:1]) {
		s.modifier, key = key[0], key[1:]
	}
	key, s.padded = strings.CutSuffix(key, "->")
	if slash := strings.LastIndexByte(key, '/'); slash >= 0 {
		if order, err := strconv.Atoi(key[slash+1:]); err == nil {
			var padded bool
			key, padded = strings.CutSuffix(key[:slash], "->")
			s.order, s.padded = order, s.padded || padded
		}
	}
	switch {
	case key == "" && s.modifier != '+' && s.modifier != '&':
		s.modifier = '?'
	case strings.IndexAny(key, "+?&") == 0:
		err = errors.New("a field takes only one of +, ? and &")
	default:
		s.path, err = event.ParsePath(key)
	}
	return s, err
}

// plan works out which sections go where.
func (p *pattern) plan() {
	var paths []event.Path
	for i, s := range p.sections {
		switch s.modifier {
		case '?':
		case '&':
			key := slices.IndexFunc(p.sections, func(other section) bool {
				return other.modifier != '&' && other.path.String() == s.path.String()
			})
			p.indirect = append(p.indirect, indirect{key, i})
		default:
			path := p.target.Child(s.path.Keys()...)
			if edit.IndexOf(paths, path) < 0 {
				paths, p.outputs = append(paths, path), append(p.outputs, output{path: path, appends: true})
			}
			p.outputs[edit.IndexOf(paths, path)].add(i, p.sections)
		}
	}
	p.fields = edit.NewFields(paths)
}

// add keeps the last plain section first, and the appended ones after it in their order.
func (o *output) add(i int, all []section) {
	switch {
	case all[i].modifier == '+':
		at := slices.IndexFunc(o.sections, func(j int) bool { return all[j].modifier == '+' && all[j].order > all[i].order })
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

// cut leaves the text of each section in s.Values, or reports that a delimiter is missing.
func (p *pattern) cut(text []byte, s *edit.Scratch) bool {
	text, ok := bytes.CutPrefix(text, p.prefix)
	s.Values = s.Values[:0]
	for i := 0; ok && i < len(p.sections); i++ {
		section, piece := &p.sections[i], text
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

// store sets the fields of what was cut. It reports false if something is in the way of one.
func (p *pattern) store(e *event.Event, s *edit.Scratch) bool {
	s.Text = s.Text[:0]
	for i := range p.outputs {
		s.Values = append(s.Values, p.join(&p.outputs[i], e, s))
	}
	stored := p.fields.Set(e, s.Values[len(p.sections):])
	for _, field := range p.indirect {
		var key event.Value
		if field.key < 0 {
			key = e.Get(p.sections[field.value].path)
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
		s.Text = append(append(s.Text, p.sections[i].joiner...), s.Values[i].Bytes()...)
	}
	return event.TextBytes(s.Text[start:])
}
