package plugin

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// Success is the options that apply to an event once a plugin has succeeded on it: a filter's add_field,
// remove_field, add_tag and remove_tag, or an input's add_field and tags.
type Success struct {
	added               []addition
	removed             []field.Name
	addTags, removeTags []field.Template
	tags                field.Ref
}

type addition struct {
	name   field.Name
	values []field.Template
}

// FilterSuccess reads the options that every filter takes.
func FilterSuccess(o *Options) *Success {
	c := newSuccess(o, "add_tag")
	c.removeTags = o.Templates("remove_tag")
	for _, text := range o.Strings("remove_field") {
		c.removed = append(c.removed, o.ParseName("remove_field", text))
	}
	return c
}

// InputSuccess reads an input's add_field and tags.
func InputSuccess(o *Options) *Success { return newSuccess(o, "tags") }

func newSuccess(o *Options, tagsOption string) *Success {
	c := &Success{addTags: o.Templates(tagsOption), tags: field.Of("tags")}
	for _, entry := range o.Hash("add_field") {
		a := addition{name: o.ParseName("add_field", entry.Key)}
		for _, value := range rubyArray(entry.Value) {
			a.values = append(a.values, o.ParseTemplate("add_field", value.String()))
		}
		c.added = append(c.added, a)
	}
	return c
}

// rubyArray is Ruby's Array(), which makes a list of a hash by pairing its keys and values.
func rubyArray(v syntax.Value) []syntax.Value {
	if v.Kind != syntax.Hash {
		return v.Elements()
	}
	var pairs []syntax.Value
	for _, entry := range inRunOrder(v.Entries) {
		pairs = append(pairs, syntax.Value{Kind: syntax.List, Items: []syntax.Value{{Text: entry.Key}, entry.Value}})
	}
	return pairs
}

// Apply changes an event, and uses s.Text and s.List. If a field cannot be added, because something
// other than an object is in the way, it stops there and tags the event "_addfieldfailure".
func (c *Success) Apply(e *event.Event, s *edit.Scratch) {
	if !c.Try(e, s) && e.Reserve(0) {
		e.Fail(func() string { return "add_field: " + edit.WhyNotFilled(e, event.Path{}) }, "_addfieldfailure")
	}
}

// Try is [Success.Apply] for a filter with a failure tag of its own. It reports false in place of tagging.
func (c *Success) Try(e *event.Event, s *edit.Scratch) bool {
	for i := range c.added {
		target := c.added[i].name.Resolve(e)
		for _, value := range c.added[i].values {
			if !target.Add(e, value.Value(e, s), s) && !target.IsNameInList(e) {
				return false
			}
		}
	}
	for i := range c.removed {
		c.removed[i].Resolve(e).Remove(e)
	}
	if len(c.addTags) > 0 {
		s.List = edit.AppendElements(s.List[:0], c.tags.Get(e))
		for _, tag := range c.addTags {
			s.List = edit.AppendElement(s.List, tag.Value(e, s))
		}
		c.tags.Set(e, s.EndList())
	}
	for _, tag := range c.removeTags {
		c.removeTag(e, tag.Value(e, s).Bytes(), s)
	}
	return true
}

func (c *Success) removeTag(e *event.Event, tag []byte, s *edit.Scratch) {
	tags := c.tags.Get(e)
	if tags.Kind() <= event.Null {
		return
	}
	s.List = s.List[:0]
	keep := func(v event.Value) {
		if v.Kind() != event.String || !bytes.Equal(v.Bytes(), tag) {
			s.List = edit.AppendElement(s.List, v)
		}
	}
	if tags.Kind() != event.Array {
		keep(tags)
	}
	for existing := range tags.Elements() {
		keep(existing)
	}
	c.tags.Set(e, s.EndList())
}
