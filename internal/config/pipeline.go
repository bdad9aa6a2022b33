package config

import (
	"cmp"
	"slices"

	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// pipeline builds a pipeline. localWriter is this node's name as a writer.
func (b *builder) pipeline(at place, node PipelineNode, localWriter string) *Pipeline {
	p := &Pipeline{Logstash: node.Logstash}
	b.check(at, at.decode(&p.PipelineSettings, nil))
	if at.has("wal") && p.Queue == "memory" {
		b.fail(at, "wal", `has no effect without queue = "wal"`)
	}
	p.Inputs = b.inputs(node.Inputs, node.Catalog.Inputs, p)
	p.Filters = b.filters(node.Filters, node.Catalog.Filters)
	p.Outputs = b.outputs(node.Outputs, node.Catalog.Outputs, p, localWriter)
	for _, table := range node.Tests {
		p.Tests = append(p.Tests, b.test(place{table, "test"}, p))
	}
	return p
}

func (b *builder) inputs(nodes []Node, specs []sdk.Spec[sdk.Input], p *Pipeline) []*Input {
	var inputs []*Input
	names := map[string]Position{}
	for _, node := range nodes {
		input := new(Input)
		var at place
		input.Component, at = buildComponent(b, "input", node, specs, &input.InputSettings)
		input.Name = cmp.Or(input.Name, input.Spec.Name)
		b.checkName(at, input.Name, names)
		if at.has("ack") && input.Ack == "delivered" && p.Durable() {
			b.fail(at, "ack", "\"delivered\" works only with memory queues: remove it, since with a WAL senders are acknowledged once their events are on disk")
		}
		b.links.addInput(at, p, input)
		inputs = append(inputs, input)
	}
	return inputs
}

func (b *builder) filters(nodes []Node, specs []sdk.Spec[sdk.Filter]) []*Filter {
	var filters []*Filter
	for _, node := range nodes {
		f := &Filter{Condition: node.Condition}
		if node.Type == GroupType {
			at := place{node.Settings, "filter"}
			b.check(at, at.decode(&f.FilterSettings, nil))
			f.Then = b.filters(node.Then, specs)
			f.Else = b.filters(node.Else, specs)
		} else {
			f.Component, _ = buildComponent(b, "filter", node, specs, &f.FilterSettings)
			f.Name = cmp.Or(f.Name, f.Spec.Name)
		}
		filters = append(filters, f)
	}
	return filters
}

func (b *builder) outputs(nodes []Node, specs []sdk.Spec[sdk.Output], p *Pipeline, localWriter string) []*Output {
	var outputs []*Output
	names := map[string]Position{}
	for _, node := range nodes {
		o := &Output{Condition: node.Condition}
		var at place
		o.Component, at = buildComponent(b, "output", node, specs, &o.OutputSettings)
		o.Name = cmp.Or(o.Name, o.Spec.Name)
		b.checkOutput(at, o, p)
		b.checkName(at, o.Name, names)
		if o.WhenOversized == "" {
			o.WhenOversized = "dead_letter"
			if p.Durable() {
				o.WhenOversized = "stop"
			}
		}
		for i, writer := range o.Writers {
			if writer == localWriter {
				o.Writers[i] = "" // the WAL's name for the local writer
			}
		}
		b.links.addOutput(at, p, o)
		outputs = append(outputs, o)
	}
	return outputs
}

func (b *builder) checkOutput(at place, o *Output, p *Pipeline) {
	if o.Order == "time" && p.Queue == "memory" {
		b.fail(at, "order", `"time" needs queue = "wal" on the pipeline`)
	}
	for _, key := range []string{"writers", "max_wait"} {
		if at.has(key) && o.Order == "arrival" {
			b.fail(at, key, `has no effect without order = "time"`)
		}
	}
	if o.Fields != nil && len(o.Fields) == 0 {
		b.fail(at, "fields", "cannot be empty: leave it out to send every field")
	}
}

func (b *builder) test(at place, p *Pipeline) Test {
	t := Test{Position: at.Locate("").String()}
	if !b.check(at, at.decode(&t.TestSettings, nil)) {
		return t
	}
	sources := slices.DeleteFunc([]string{"line", "json", "event"}, func(key string) bool { return !at.has(key) })
	switch {
	case len(sources) != 1:
		b.fail(at, "", "needs exactly one of line, json and event")
	case t.Dropped && len(t.Expect) > 0:
		b.fail(at, "dropped", "contradicts expect: a dropped event has no fields to check, so remove one of the two")
	case !t.Dropped && len(t.Expect) == 0 && len(t.Absent) == 0 && t.Outputs == nil:
		b.fail(at, "", "checks nothing: give expect, absent, dropped or outputs")
	}
	var names []string
	for _, o := range p.Outputs {
		names = append(names, o.Name)
	}
	for _, name := range *cmp.Or(t.Outputs, new([]string)) {
		if !slices.Contains(names, name) {
			b.fail(at, "outputs", "there is no output %q; %s", name, settings.Suggest(name, names))
		}
	}
	return t
}
