package logstash

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash/input"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// inputs returns the inputs, and for each a filter that gives its events the fields that Logstash's
// would have. An input only frames bytes: the workers do the rest, in parallel.
func (r *reader) inputs(statements []syntax.Statement) (inputs, filters []config.Node) {
	table := input.Table()
	taken := names{}
	for _, statement := range statements {
		if statement.Plugin == nil {
			r.Fail(statement.Branches[0].Position, "an input section cannot hold an if: move it to a filter section")
			continue
		}
		in, o := declare(r, "input", table, statement.Plugin)
		if o == nil {
			continue
		}
		d := decoration{input: in, eventType: o.String("type", ""), success: plugin.InputSuccess(o)}
		if !o.Finish() {
			continue
		}
		name := taken.add(o)
		inputs = append(inputs, newNode(o, in.Native, name))
		node := newNode(o, plugin.Native{}, "input-"+name)
		node.Spec = sdk.NewSpec(o.Name+" input's", "", d.build)
		if len(statements) > 1 {
			node.Condition = fromInput{field.Of("@metadata", "input"), name}
		}
		filters = append(filters, node)
	}
	return inputs, filters
}

// decoration is what an input adds to its events.
type decoration struct {
	input     plugin.Input
	eventType string
	success   *plugin.Success
}

func (d decoration) build(struct{}) (_ sdk.Filter, err error) {
	var prepare edit.Func
	if d.input.Prepare != nil {
		prepare, err = d.input.Prepare()
	}
	stamps := field.NewStamps()
	typeField := field.Of("type")
	return edit.Func(func(e *event.Event, s *edit.Scratch) {
		if prepare != nil {
			prepare(e, s)
		}
		stamps.AddVersion(e)
		if d.eventType != "" && !typeField.Get(e).Exists() {
			typeField.Set(e, event.Text(d.eventType))
		}
		d.success.Apply(e, s)
	}), err
}

// fromInput is the condition that an event came from the named input.
type fromInput struct {
	field field.Ref
	name  string
}

func (c fromInput) Match(e *event.Event) bool { return string(c.field.Get(e).Bytes()) == c.name }

func (c fromInput) String() string { return c.field.String() + ` == "` + c.name + `"` }
