package filter

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/dissection"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// dissectMapping is a field and its pattern. Plain sections are set first, then those that are appended,
// and last the indirect ones.
type dissectMapping struct {
	*dissection.Pattern
	source                    field.Ref
	refs                      []field.Ref // of each section
	plain, appended, indirect []int       // sections
	layout                    field.Layout
}

type dissectConversion struct {
	target                 field.Ref
	parse                  func([]byte) event.Value
	missingTag, invalidTag string
}

func dissectFilter(o *plugin.Options) plugin.Filter {
	var mappings []*dissectMapping
	for _, entry := range o.Hash("mapping") {
		if entry.Value.String() != "" {
			mappings = append(mappings, newDissectMapping(o, entry))
		}
	}
	var conversions []dissectConversion
	for _, entry := range o.Hash("convert_datatype") {
		conversions = append(conversions, newDissectConversion(o, entry))
	}
	failureTags := o.Strings("tag_on_failure", "_dissectfailure")
	return plugin.Filter{Build: func(success *plugin.Success) (sdk.Filter, error) {
		return &taggingFilter{tags: failureTags, Func: func(e *event.Event, s *edit.Scratch) {
			for _, m := range mappings {
				switch v := m.source.Get(e); {
				case !v.Exists():
				case m.cut(v, s) && m.store(e, s):
					success.Apply(e, s)
				default:
					fail(e, func() string { return m.whyNot(e, v) }, failureTags...)
				}
			}
			for i := range conversions {
				conversions[i].apply(e)
			}
		}}, nil
	}}
}

func newDissectMapping(o *plugin.Options, entry syntax.Entry) *dissectMapping {
	if entry.Value.Kind == syntax.List {
		o.FailAt(entry.Position, "mapping", "%s takes one pattern: for others, add a dissect within an if", entry.Key)
		return nil
	}
	pattern, err := dissection.Parse(entry.Value.String())
	if err != nil {
		o.FailAt(entry.Position, "mapping", "%v", err)
		return nil
	}
	if len(pattern.Prefix) > 0 {
		pattern.Sections[0].Joiner = pattern.Prefix
	}
	m := &dissectMapping{Pattern: pattern, source: o.ParseField("mapping", entry.Key), refs: make([]field.Ref, len(pattern.Sections))}
	var plain []field.Ref
	for i, section := range pattern.Sections {
		if section.Modifier != '?' {
			m.refs[i] = o.ParseField("mapping", section.Name)
		}
		switch section.Modifier {
		case 0:
			m.plain = append(m.plain, i)
			plain = append(plain, m.refs[i])
		case '+':
			m.appended = append(m.appended, i)
		case '&':
			m.indirect = append(m.indirect, i)
		}
	}
	slices.SortStableFunc(m.appended, func(a, b int) int { return cmp.Compare(m.Sections[a].Order, m.Sections[b].Order) })
	m.layout = field.NewLayout(plain)
	return m
}

// cut leaves the text of each section in s.Values. It uses s.List.
func (m *dissectMapping) cut(v event.Value, s *edit.Scratch) bool {
	text := v.Bytes()
	if v.Kind() != event.String {
		s.List = field.AppendString(s.List[:0], v)
		text = s.List
	}
	return len(text) > 0 && m.Cut(text, s)
}

func (m *dissectMapping) whyNot(e *event.Event, v event.Value) string {
	text := field.AppendString(nil, v)
	if len(text) == 0 {
		return m.source.String() + " is empty"
	}
	if reason, _ := m.Explain(text); reason != "" {
		return m.source.String() + ": " + reason
	}
	var paths []event.Path
	for _, ref := range m.refs {
		paths = append(paths, ref.Path())
	}
	return edit.WhyNotFilled(e, event.Path{}, paths...)
}

func (m *dissectMapping) store(e *event.Event, s *edit.Scratch) bool {
	for _, i := range m.plain {
		s.Values = append(s.Values, s.Values[i])
	}
	stored := m.layout.Set(e, s.Values[len(m.Sections):])
	for _, i := range m.appended {
		s.Text = s.Text[:0]
		if old := m.refs[i].Get(e); old.Kind() > event.Null {
			s.Text = append(append(s.Text, old.Bytes()...), m.Sections[i].Joiner...)
		}
		s.Text = append(s.Text, s.Values[i].Bytes()...)
		stored = stored && m.refs[i].Set(e, event.TextBytes(s.Text))
	}
	for _, i := range m.indirect {
		if name := m.nameOf(i, e, s); len(name) > 0 {
			stored = stored && field.SetNamed(e, name, s.Values[i])
		}
	}
	return stored
}

// nameOf returns the field that an indirect section goes to: the value of the event's field of that
// name, or else of another section.
func (m *dissectMapping) nameOf(indirect int, e *event.Event, s *edit.Scratch) []byte {
	if v := m.refs[indirect].Get(e); v.Exists() {
		return v.Bytes()
	}
	for i, section := range m.Sections {
		if i != indirect && section.Name == m.Sections[indirect].Name {
			return s.Values[i].Bytes()
		}
	}
	return nil
}

func newDissectConversion(o *plugin.Options, entry syntax.Entry) dissectConversion {
	suffix := entry.Key + "_" + entry.Value.String()
	c := dissectConversion{
		target:     o.ParseField("convert_datatype", entry.Key),
		missingTag: "_dataconversionnullvalue_" + suffix,
		invalidTag: "_dataconversionuncoercible_" + suffix,
	}
	switch strings.ToLower(entry.Value.String()) {
	case "int":
		c.parse = edit.Integer
	case "float":
		c.parse = edit.Float
	default:
		o.FailAt(entry.Position, "convert_datatype", "%q is not one of int, float", entry.Value)
	}
	return c
}

func (c *dissectConversion) apply(e *event.Event) {
	v := c.target.Get(e)
	if v.Kind() <= event.Null {
		dissection.FailToConvert(e, &c.target, v, c.missingTag)
	} else if !c.target.Set(e, c.parse(v.Bytes())) && e.Reserve(0) {
		dissection.FailToConvert(e, &c.target, v, c.invalidTag)
	}
}
