package logstash

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash/condition"
	"github.com/pipeline/pipeline/internal/config/logstash/filter"
	"github.com/pipeline/pipeline/internal/config/logstash/output"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// textName stands for the file in messages about a config that has none.
const textName = "config"

// Pipeline says where the components of one pipeline are written.
type Pipeline struct {
	Name string
	// Path is a file, a folder or a glob. Text is the config itself, if there is no Path.
	Path, Text string
	// Dir is the absolute folder that relative paths within the config start from.
	Dir string
	// DataDir is Logstash's path.data, if that is set.
	DataDir string
	// ECS is the plugins' mode. Any other than "disabled" is the Elastic Common Schema.
	ECS string
	// Escapes is Logstash's config.support_escapes.
	Escapes bool
}

// Read gives node its inputs, filters and outputs, and adds the faults and notes in them to tree. It
// returns an error only if the files cannot be read.
func (p Pipeline) Read(purpose Purpose, node *config.PipelineNode, tree *config.Tree) error {
	parsed, start, err := p.parse()
	if diagnostic, ok := errors.AsType[config.Diagnostic](err); ok {
		tree.Errors = append(tree.Errors, diagnostic)
		return nil
	}
	if err != nil {
		return err
	}
	r := reader{
		Context: &plugin.Context{
			Pipeline:  p.Name,
			Dir:       p.Dir,
			DataDir:   p.DataDir,
			ECS:       p.ECS != "disabled",
			Assessing: purpose == Assessing,
			Trying:    purpose == Trying,
			Catalog:   node.Catalog,
		},
		purpose: purpose,
		filters: filter.Table(),
		ids:     map[string]config.Position{},
	}
	node.Logstash = true
	if purpose != Trying {
		r.MaxEventSize = int64(maxEventSize(tree.Settings))
		node.Inputs, node.Filters = r.inputs(parsed.Inputs)
		node.Outputs = r.outputs(parsed.Outputs, nil, output.Table(), names{})
		if len(parsed.Inputs) == 0 {
			r.Absent(start, "the pipeline %s has no input: add one, or give the folder that holds all its files", p.Name)
		}
		if len(parsed.Outputs) == 0 {
			r.Absent(start, "the pipeline %s has no output: add one, or output { null {} } to discard its events", p.Name)
		}
	}
	node.Filters = slices.Concat(node.Filters, r.filterNodes(parsed.Filters), r.taggers)
	tree.Errors = append(tree.Errors, r.Errors...)
	tree.Warnings = append(tree.Warnings, r.Notes...)
	return nil
}

func (p Pipeline) parse() (_ *syntax.Config, start config.Position, err error) {
	files := []syntax.File{{Name: textName, Text: p.Text}}
	if p.Path != "" {
		files, err = readFiles(p.Path)
		if err != nil {
			return nil, start, err
		}
	}
	start = config.Position{File: files[0].Name, Line: 1}
	parsed, err := syntax.Parse(files, p.Escapes)
	if err != nil || p.Path != "" {
		return parsed, start, err
	}
	// A config that is given as text reads stdin and prints to stdout, unless it says otherwise.
	if len(parsed.Inputs) == 0 {
		typed := []syntax.Entry{{Position: start, Key: "type", Value: syntax.Value{Position: start, Text: "stdin"}}}
		parsed.Inputs = []syntax.Statement{{Plugin: &syntax.Plugin{Position: start, Name: "stdin", Options: typed}}}
	}
	if len(parsed.Outputs) == 0 {
		parsed.Outputs = []syntax.Statement{{Plugin: &syntax.Plugin{Position: start, Name: "stdout"}}}
	}
	return parsed, start, nil
}

// reader turns one pipeline's statements into nodes. A plugin that is at fault gives no node.
type reader struct {
	*plugin.Context
	purpose Purpose
	filters plugin.Table[plugin.Filter]
	ids     map[string]config.Position
	taggers []config.Node // of the conditions around outputs
}

// declare finds a block's plugin, and has it read its options. They are nil if there is no such plugin.
func declare[C any](r *reader, kind string, table plugin.Table[C], block *syntax.Plugin) (component C, _ *plugin.Options) {
	read := table.Plugins[block.Name]
	if read == nil {
		instead := table.Instead[block.Name]
		if instead == "" {
			instead = settings.SuggestOrRefer(block.Name, slices.Sorted(maps.Keys(table.Plugins)), "docs/logstash.md")
		}
		r.Fail(block.Position, "the %s %s is not supported: %s", block.Name, kind, instead)
		return component, nil
	}
	o := plugin.NewOptions(r.Context, kind, block)
	id := o.String("id", "")
	if first, taken := r.ids[id]; taken && id != "" {
		o.Note("id", "the plugin at %v has the id %q too, so their metrics are hard to tell apart", first, id)
	}
	r.ids[id] = block.Position
	return read(o), o
}

// newNode returns the node of a plugin. Errors in it point at the options that they come from.
func newNode(o *plugin.Options, native plugin.Native, name string) config.Node {
	values := map[string]any{"name": name}
	maps.Copy(values, native.Settings)
	locate := func(key string) config.Position {
		for ; key != ""; key = key[:max(strings.LastIndexByte(key, '.'), 0)] {
			if option := cmp.Or(native.Options[key], key); o.Has(option) {
				return o.Position(option)
			}
		}
		return o.Position("")
	}
	return config.Node{
		Type:     native.Type,
		Label:    o.Name,
		Settings: config.Table{Values: values, Dir: o.Dir, Locate: locate},
		Adjust:   native.Adjust,
		Identity: o.Identity(),
	}
}

func (r *reader) filterNodes(statements []syntax.Statement) []config.Node {
	var nodes []config.Node
	for _, statement := range statements {
		if statement.Plugin != nil {
			nodes = append(nodes, r.filter(statement.Plugin)...)
		} else {
			nodes = append(nodes, r.branches(statement.Branches)...)
		}
	}
	return nodes
}

func (r *reader) branches(branches []syntax.Branch) []config.Node {
	if len(branches) == 0 {
		return nil
	}
	first := branches[0]
	if first.Condition == nil {
		return r.filterNodes(first.Body)
	}
	node := groupNode(first, condition.Compile(r.Context, first))
	node.Then = r.filterNodes(first.Body)
	node.Else = r.branches(branches[1:])
	return []config.Node{node}
}

func groupNode(branch syntax.Branch, test config.Condition) config.Node {
	position := branch.Position
	locate := func(string) config.Position { return position }
	return config.Node{Type: config.GroupType, Settings: config.Table{Locate: locate}, Condition: test}
}

func (r *reader) filter(block *syntax.Plugin) []config.Node {
	if r.purpose == Trying && filter.IsUnsupportedLookup(block.Name) {
		r.Note(block.Position, "the %s filter is skipped: it uses the network, and is not supported", block.Name)
		return nil
	}
	f, o := declare(r, "filter", r.filters, block)
	if o == nil {
		return nil
	}
	success := plugin.FilterSuccess(o)
	o.Bool("periodic_flush", false)
	if !o.Finish() {
		return nil
	}
	node := newNode(o, f.Native, o.String("id", o.Name))
	if f.Build != nil {
		spec := sdk.NewSpec(o.Name, "", func(struct{}) (sdk.Filter, error) { return f.Build(success) })
		spec.Blocking = f.Blocking
		spec.Network = f.Network
		node.Spec = spec
		return []config.Node{node}
	}
	node.Adjust = func(decoded any) {
		// A program may have put a filter of its own in place of the built-in one.
		if reporter, ok := decoded.(interface{ OnSuccess(edit.Func) }); ok {
			reporter.OnSuccess(success.Apply)
		}
		if f.Adjust != nil {
			f.Adjust(decoded)
		}
	}
	return []config.Node{node}
}

// outputs flattens ifs: each output gets the whole route to it as its condition.
func (r *reader) outputs(statements []syntax.Statement, route *condition.Route, table plugin.Table[plugin.Output], taken names) []config.Node {
	var nodes []config.Node
	for _, statement := range statements {
		if statement.Plugin != nil {
			nodes = append(nodes, r.output(statement.Plugin, route, table, taken)...)
		}
		rest := route
		for _, branch := range statement.Branches {
			inside := rest
			if branch.Condition != nil {
				test := condition.Compile(r.Context, branch)
				if tagger := rest.Tagger(test); tagger != nil {
					r.taggers = append(r.taggers, groupNode(branch, tagger))
				}
				inside = rest.Then(test)
				rest = rest.Else(test)
			}
			nodes = append(nodes, r.outputs(branch.Body, inside, table, taken)...)
		}
	}
	return nodes
}

func (r *reader) output(block *syntax.Plugin, route *condition.Route, table plugin.Table[plugin.Output], taken names) []config.Node {
	out, o := declare(r, "output", table, block)
	if o == nil {
		return nil
	}
	o.Ignore("an output has one queue, and keeps its order", "workers")
	if !o.Finish() {
		return nil
	}
	var nodes []config.Node
	for _, native := range append([]plugin.Native{out.Native}, out.More...) {
		node := newNode(o, native, taken.add(o, native))
		if route != nil {
			node.Condition = route
		}
		nodes = append(nodes, node)
	}
	return nodes
}
