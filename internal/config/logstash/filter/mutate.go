package filter

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// mutation is one entry of one of mutate's options.
type mutation struct {
	// apply reports false where Logstash raises an error, which ends the filter's work on the event.
	apply  func(e *event.Event, s *edit.Scratch) bool
	option string
	// target returns the field that it sets.
	target func(*event.Event) field.Ref
}

func (m *mutation) whyNot(e *event.Event) string {
	target := m.target(e)
	cause := edit.WhyNotSet(e, target.Path())
	switch {
	case edit.Obstacle(e, target.Path()) != "":
	case target.IsTimestamp():
		cause = "@timestamp can only hold a time: use the date filter"
	case m.option == "convert":
		cause = edit.Describe(target.Get(e)) + " cannot be converted to that type"
	case m.option == "strip":
		cause = edit.Describe(target.Get(e)) + " holds something other than text"
	case m.option == "gsub":
		cause = "the pattern is not valid with the event's fields filled in, or " + edit.SubstitutionLimits
	}
	return m.option + " " + target.String() + ": " + cause
}

// mutations are a mutate filter's, in the order that they run.
type mutations struct {
	o      *plugin.Options
	all    []mutation
	assets []sdk.Asset
}

func mutateFilter(o *plugin.Options) plugin.Filter {
	m := mutations{o: o}
	m.assign("coerce", func(old event.Value) bool { return old.Kind() == event.Null })
	m.rename()
	m.assign("update", event.Value.Exists)
	m.assign("replace", nil)
	m.convert()
	m.gsub()
	m.changeCase("uppercase")
	m.changeCase("capitalize")
	m.changeCase("lowercase")
	m.strip()
	m.split()
	m.join()
	m.merge()
	m.copy()
	all, assets := m.all, m.assets
	failureTag := o.String("tag_on_failure", "_mutate_error")
	return plugin.Filter{Build: func(success *plugin.Success) (sdk.Filter, error) {
		apply := func(e *event.Event, s *edit.Scratch) {
			if failed := mutateAll(all, e, s); failed != nil {
				fail(e, func() string { return failed.whyNot(e) }, failureTag)
			} else if !success.Try(e, s) {
				fail(e, func() string { return "add_field: " + edit.WhyNotFilled(e, event.Path{}) }, failureTag)
			}
		}
		return &taggingFilter{apply, assets, []string{failureTag}}, nil
	}}
}

// mutateAll returns the mutation that has failed, or nil.
func mutateAll(all []mutation, e *event.Event, s *edit.Scratch) *mutation {
	for i := range all {
		if !all[i].apply(e, s) {
			return &all[i]
		}
		e.Sweep()
	}
	return nil
}

func (m *mutations) add(option string, target field.Ref, apply func(e *event.Event, s *edit.Scratch) bool) {
	m.all = append(m.all, mutation{apply, option, func(*event.Event) field.Ref { return target }})
}

// assign sets fields to templates: always, or only when their present value passes a test.
func (m *mutations) assign(option string, when func(old event.Value) bool) {
	for _, entry := range m.o.Hash(option) {
		target := m.o.ParseField(option, entry.Key)
		template := m.o.ParseTemplate(option, entry.Value.String())
		var constant event.Value // already escaped, so that setting it is a plain copy
		if template.IsLiteral() {
			constant = event.ParseJSON(event.Text(template.String()).AppendJSON(nil))
		}
		m.add(option, target, func(e *event.Event, s *edit.Scratch) bool {
			if when != nil && !when(target.Get(e)) {
				return true
			}
			v := constant
			if !v.Exists() {
				v = template.Value(e, s)
			}
			return target.Set(e, v) || target.IsNameInList(e)
		})
	}
}

func (m *mutations) rename() {
	for _, entry := range m.o.Hash("rename") {
		from := m.o.ParseName("rename", entry.Key)
		to := m.o.ParseName("rename", entry.Value.String())
		apply := func(e *event.Event, _ *edit.Scratch) bool {
			source := from.Resolve(e)
			v := source.Get(e)
			return !v.Exists() || moveField(e, v, source, to.Resolve(e))
		}
		m.all = append(m.all, mutation{apply, "rename to", to.Resolve})
	}
}

// moveField leaves the value where it is if it cannot be set. Logstash would lose it.
func moveField(e *event.Event, v event.Value, source, target field.Ref) bool {
	switch {
	case source.Within(target):
		return target.Set(e, v)
	case target.Within(source):
		return edit.Reserve(e, v) && source.Remove(e) && target.Set(e, v)
	}
	if target.Set(e, v) {
		return source.Remove(e)
	}
	return target.IsNameInList(e)
}

func (m *mutations) merge() {
	for _, entry := range m.o.Hash("merge") {
		target := m.o.ParseField("merge", entry.Key)
		var sources []field.Ref
		for _, item := range entry.Value.Elements() {
			sources = append(sources, m.o.ParseField("merge", item.String()))
		}
		m.add("merge", target, func(e *event.Event, s *edit.Scratch) bool {
			old := target.Get(e)
			for _, source := range sources {
				if !mergeValue(e, target, old, source.Get(e), s) {
					return false
				}
				// Of several sources, Logstash gathers all into a list, but only the last into anything else.
				if old.Kind() == event.Array {
					old = target.Get(e)
				}
			}
			return true
		})
	}
}

func mergeValue(e *event.Event, target field.Ref, old, added event.Value, s *edit.Scratch) bool {
	if old.Kind() != event.Object && added.Kind() != event.Object {
		s.List = edit.AppendElements(s.List[:0], old)
		s.List = edit.AppendElements(s.List, added)
		return target.Set(e, s.EndList())
	}
	if old.Kind() != added.Kind() {
		return true
	}
	for key, member := range added.Members() {
		if !e.SetMember(target.Path(), key, member) && !target.Child(string(key)).Set(e, member) {
			return false
		}
	}
	return true
}

func (m *mutations) copy() {
	for _, entry := range m.o.Hash("copy") {
		source := m.o.ParseField("copy", entry.Key)
		if len(entry.Value.Elements()) != 1 {
			m.o.FailAt(entry.Position, "copy", "%s can be copied to one field only: use a mutate for each copy", entry.Key)
			continue
		}
		target := m.o.ParseField("copy", entry.Value.Elements()[0].String())
		m.add("copy to", target, func(e *event.Event, _ *edit.Scratch) bool {
			v := source.Get(e)
			return v.Kind() <= event.Null || target.Set(e, v) || target.IsNameInList(e)
		})
	}
}
