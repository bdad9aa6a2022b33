package logstash

import (
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash/input"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// inputs returns the inputs, and the filter that gives their events the fields that Logstash's would
// have. An input only frames bytes: the workers do the rest, in parallel.
func (r *reader) inputs(statements []syntax.Statement) (inputs, filters []config.Node) {
	table := input.Table()
	taken := names{}
	decoder := input.NewFilter()
	identity := ""
	for _, statement := range statements {
		if statement.Plugin == nil {
			r.Fail(statement.Branches[0].Position, "an input section cannot hold an if: move it to a filter section")
			continue
		}
		in, o := declare(r, "input", table, statement.Plugin)
		if o == nil {
			continue
		}
		in.ReadCommon(o)
		if !o.Finish() {
			continue
		}
		for _, native := range in.Natives() {
			name := taken.add(o, native)
			inputs = append(inputs, newNode(o, native, name))
			decoder.Add(name, &in)
			identity += name + o.Identity()
		}
	}
	if len(inputs) == 0 {
		return nil, nil
	}
	return inputs, []config.Node{{
		Spec:     sdk.NewSpec("inputs", "", func(struct{}) (sdk.Filter, error) { return decoder, nil }),
		Settings: config.Table{Locate: inputs[0].Settings.Locate},
		Identity: identity,
	}}
}
