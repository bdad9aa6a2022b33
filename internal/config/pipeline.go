package config

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"reflect"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// GroupType is the type of a filter that holds others, under `then` and `else`. It may be left out.
const GroupType = "group"

func (l *loader) pipeline(at place, node string) *Pipeline {
	p := new(Pipeline)
	l.decode(at, &p.PipelineSettings, nil, "input", "filter", "output", "test")
	if _, given := at.table["wal"]; given && p.Queue == "memory" {
		l.fail(at, "wal", `has no effect without queue = "wal"`)
	}
	names := map[string]bool{}
	for _, at := range l.tables(at, "input") {
		input := new(Input)
		input.Component = component(l, &at, l.catalog.Inputs, &input.InputSettings)
		input.Name = cmp.Or(input.Name, input.Spec.Name)
		l.checkName(at, input.Name, names)
		if _, given := at.table["ack"]; given && input.Ack == "delivered" && p.Durable() {
			l.fail(at, "ack", "is for memory queues: with a WAL, senders are acknowledged after the sync")
		}
		p.Inputs = append(p.Inputs, input)
	}
	p.Filters = l.filters(at, "filter")
	names = map[string]bool{}
	for _, at := range l.tables(at, "output") {
		output := l.output(&at, p, node)
		l.checkName(at, output.Name, names)
		p.Outputs = append(p.Outputs, output)
	}
	if len(p.Inputs) == 0 {
		l.fail(at, "", "has no [[pipeline.input]]")
	}
	if len(p.Outputs) == 0 {
		l.fail(at, "", "has no [[pipeline.output]]")
	}
	for _, at := range l.tables(at, "test") {
		p.Tests = append(p.Tests, l.test(at, p))
	}
	return p
}

func (l *loader) filters(parent place, key string) []*Filter {
	var filters []*Filter
	for _, at := range l.tables(parent, key) {
		f := new(Filter)
		kind, _ := at.table["type"].(string)
		if strings.EqualFold(kind, GroupType) || at.table["type"] == nil && at.table["then"] != nil {
			l.decode(at, &f.FilterSettings, nil, "type", "then", "else")
			f.Then, f.Else = l.filters(at, "then"), l.filters(at, "else")
			if len(f.Then) == 0 {
				l.fail(at, "", "a group needs filters under `then`")
			}
			if len(f.Else) > 0 && at.table["when"] == nil {
				l.fail(at, "else", "needs a `when` to be the opposite of")
			}
		} else {
			f.Component = component(l, &at, l.catalog.Filters, &f.FilterSettings)
			f.Name = cmp.Or(f.Name, f.Spec.Name)
		}
		if !f.When.IsZero() {
			f.Condition = f.When
		}
		filters = append(filters, f)
	}
	return filters
}

func (l *loader) output(at *place, p *Pipeline, node string) *Output {
	o := new(Output)
	o.Component = component(l, at, l.catalog.Outputs, &o.OutputSettings)
	o.Name = cmp.Or(o.Name, o.Spec.Name)
	if !o.When.IsZero() {
		o.Condition = o.When
	}
	if o.WhenOversized == "" {
		o.WhenOversized = "dead_letter"
		if p.Durable() {
			o.WhenOversized = "stop"
		}
	}
	if o.Order == "time" && p.Queue == "memory" {
		l.fail(*at, "order", `"time" needs queue = "wal" on the pipeline`)
	}
	for _, key := range []string{"writers", "max_wait"} {
		if at.table[key] != nil && o.Order == "arrival" {
			l.fail(*at, key, `has no effect without order = "time"`)
		}
	}
	if o.Fields != nil && len(o.Fields) == 0 {
		l.fail(*at, "fields", "cannot be empty: leave it out for every field")
	}
	for i, writer := range o.Writers {
		if writer == node {
			o.Writers[i] = "" // the log's name for the local writer
		}
	}
	return o
}

func (l *loader) test(at place, p *Pipeline) Test {
	t := Test{Position: fmt.Sprintf("%s:%d", l.path, l.line(at.key))}
	if !l.decode(at, &t.TestSettings, nil) {
		return t
	}
	sources := slices.DeleteFunc([]string{"line", "json", "event"}, func(key string) bool { return at.table[key] == nil })
	switch {
	case len(sources) != 1:
		l.fail(at, "", "needs exactly one of line, json and event")
	case t.Dropped && len(t.Expect) > 0:
		l.fail(at, "dropped", "contradicts expect")
	case !t.Dropped && len(t.Expect) == 0 && len(t.Absent) == 0 && t.Outputs == nil:
		l.fail(at, "", "checks nothing: give expect, absent, dropped or outputs")
	}
	var names []string
	for _, o := range p.Outputs {
		names = append(names, o.Name)
	}
	for _, name := range *cmp.Or(t.Outputs, new([]string)) {
		if !slices.Contains(names, name) {
			l.fail(at, "outputs", "there is no output %q; %s", name, settings.Suggest(name, names))
		}
	}
	return t
}

// component reads a table's `type`, the keys in common, and the type's own, and builds it. It adds
// the type to the place's label.
func component[C any](l *loader, at *place, specs []sdk.Spec[C], common any) (c Component[C]) {
	kind, _ := at.table["type"].(string)
	var names []string
	for _, spec := range specs {
		spellings := append([]string{spec.Name}, spec.Aliases...)
		if slices.Contains(spellings, strings.ToLower(strings.TrimSpace(kind))) {
			c.Spec = spec
		}
		names = append(names, spellings...)
	}
	if c.Spec.Name == "" {
		if kind == "" {
			l.fail(*at, "type", "is required, and one of %s", strings.Join(names, ", "))
		} else {
			l.fail(*at, "type", "unknown type %q; %s", kind, settings.Suggest(kind, names))
		}
		return c
	}
	at.label = c.Spec.Name + " " + at.label

	shared := place{at.key, at.label, map[string]any{}}
	c.table = maps.Clone(at.table)
	delete(c.table, "type")
	commonKeys := []string{"type"}
	for _, field := range settings.Describe(reflect.TypeOf(common).Elem()) {
		commonKeys = append(commonKeys, field.Key)
		if value, given := c.table[field.Key]; given {
			shared.table[field.Key] = value
			delete(c.table, field.Key)
			fixed := cmp.Or(c.Spec.Defaults[field.Key], field.Default)
			if slices.Contains(c.Spec.Fixed, field.Key) && !strings.EqualFold(fmt.Sprint(value), fixed) {
				l.fail(*at, field.Key, "can only be %q for this type", fixed)
			}
		}
	}
	l.decode(shared, common, c.Spec.Defaults)

	own := reflect.New(c.Spec.Settings())
	if l.decode(place{at.key, at.label, c.table}, own.Interface(), c.Spec.Defaults, commonKeys...) && l.expanded(at.key) {
		var err error
		c.settings = own.Elem().Interface()
		c.Resources = c.Spec.Resources(c.settings)
		c.Listen, _ = settings.Lookup(c.settings, "listen").(string)
		l.claim(*at, "listen", listener{address: c.Listen, udp: c.Spec.Name == "udp"})
		c.Instance, err = c.Rebuild()
		l.report(*at, err)
	}
	return c
}

// Rebuild returns another instance, for when the first has been closed.
func (c Component[C]) Rebuild() (C, error) { return c.Spec.Build(c.settings) }

// Port returns the port that the component listens on, or "".
func (c Component[C]) Port() string {
	_, port, _ := net.SplitHostPort(c.Listen)
	return port
}

// Same reports whether two components have the same type and the same keys of that type's own.
func (c Component[C]) Same(other Component[C]) bool {
	return c.Spec.Name == other.Spec.Name && reflect.DeepEqual(c.table, other.table)
}
