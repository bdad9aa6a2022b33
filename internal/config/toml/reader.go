package toml

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/lang/expression"
	"github.com/pipeline/pipeline/internal/settings"
)

// reader turns a document into a tree.
type reader struct {
	*document
	dir         string
	catalog     config.Catalog
	filtersOnly bool // leave out inputs and outputs
	tree        config.Tree
	unresolved  []string // keys, from the root, whose value has an unset variable
}

// section is a table of the document.
type section struct {
	key    string // from the root
	label  string // for messages
	values map[string]any
}

func (r *reader) read() config.Tree {
	root := section{values: r.values}
	if r.filtersOnly {
		r.keepFilters(root)
	}
	r.expand("", r.values)
	r.tree.Settings = r.table(root, "pipeline")
	for _, s := range r.sections(root, "pipeline", "pipeline") {
		r.tree.Pipelines = append(r.tree.Pipelines, r.pipeline(s))
	}
	return r.tree
}

// keepFilters removes what trying filters has no use for, before its variables are looked up.
func (r *reader) keepFilters(root section) {
	delete(root.values, "admin")
	for _, s := range r.sections(root, "pipeline", "pipeline") {
		delete(s.values, "input")
		delete(s.values, "output")
		delete(s.values, "test")
	}
	r.tree.Errors = nil // read finds them again
}

func (r *reader) pipeline(s section) config.PipelineNode {
	p := config.PipelineNode{Settings: r.table(s, "input", "filter", "output", "test", "logstash", "ecs_compatibility"), Catalog: r.catalog}
	for _, test := range r.sections(s, "test", "test") {
		p.Tests = append(p.Tests, r.table(test))
	}
	if s.values["logstash"] != nil {
		r.logstash(s, &p)
		return p
	}
	if s.values["ecs_compatibility"] != nil {
		r.fail(s, "ecs_compatibility", "has no effect without `logstash`")
	}
	p.Filters = r.filters(s, "filter")
	if r.filtersOnly {
		return p
	}
	for _, input := range r.sections(s, "input", "input") {
		p.Inputs = append(p.Inputs, config.Node{Type: input.typeName(), Settings: r.table(input, "type")})
	}
	for _, output := range r.sections(s, "output", "output") {
		p.Outputs = append(p.Outputs, r.conditional(output))
	}
	if len(p.Inputs) == 0 {
		r.fail(s, "", "has no [[pipeline.input]]")
	}
	if len(p.Outputs) == 0 {
		r.fail(s, "", "has no [[pipeline.output]]")
	}
	return p
}

func (r *reader) filters(parent section, name string) []config.Node {
	var nodes []config.Node
	for _, s := range r.sections(parent, name, "filter") {
		if strings.EqualFold(s.typeName(), config.GroupType) || s.values["type"] == nil && s.values["then"] != nil {
			nodes = append(nodes, r.group(s))
		} else {
			nodes = append(nodes, r.conditional(s))
		}
	}
	return nodes
}

func (r *reader) group(s section) config.Node {
	node := config.Node{
		Type:      config.GroupType,
		Settings:  r.table(s, "type", "when", "then", "else"),
		Condition: r.condition(s),
		Then:      r.filters(s, "then"),
		Else:      r.filters(s, "else"),
	}
	if len(node.Then) == 0 {
		r.fail(s, "", "a group needs filters under `then`")
	}
	if len(node.Else) > 0 && s.values["when"] == nil {
		r.fail(s, "else", "needs a `when` to be the opposite of")
	}
	return node
}

// conditional reads a filter or an output.
func (r *reader) conditional(s section) config.Node {
	s.label = strings.TrimSpace(s.typeName() + " " + s.label)
	return config.Node{Type: s.typeName(), Settings: r.table(s, "type", "when"), Condition: r.condition(s)}
}

func (s section) typeName() string {
	name, _ := s.values["type"].(string)
	return strings.TrimSpace(name)
}

// condition compiles a section's `when`. It returns nil if there is none.
func (r *reader) condition(s section) config.Condition {
	source, given := s.values["when"]
	if !given {
		return nil
	}
	var keys struct {
		When expression.Expression `toml:"when"`
	}
	err := settings.Decode(map[string]any{"when": source}, &keys, settings.Options{})
	for _, fault := range settings.Errors(err) {
		r.fail(s, fault.Key, fault.Err.Error())
	}
	if keys.When.IsZero() {
		return nil
	}
	return keys.When
}

// table presents a section to config.Build. reserved are the keys that this package reads itself.
func (r *reader) table(s section, reserved ...string) config.Table {
	document := r.document
	t := config.Table{
		Values:   s.values,
		Dir:      r.dir,
		Locate:   func(key string) config.Position { return document.position(settings.Join(s.key, key)) },
		Reserved: reserved,
	}
	for _, key := range r.unresolved {
		if s.key == "" {
			t.Unresolved = append(t.Unresolved, key)
		} else if within, ok := strings.CutPrefix(key, s.key+"."); ok {
			t.Unresolved = append(t.Unresolved, within)
		}
	}
	return t
}

// fail records a fault in a key of a section, or in the section itself if key is empty.
func (r *reader) fail(s section, key, message string) {
	if t := r.table(s); !slices.Contains(t.Unresolved, key) {
		r.tree.Errors = append(r.tree.Errors, t.Diagnose(s.label, key, message))
	}
}

// sections returns an array of tables. A single [table] counts as an array of one.
func (r *reader) sections(parent section, name, label string) []section {
	key := settings.Join(parent.key, name)
	var items []any
	switch value := parent.values[name].(type) {
	case nil:
	case map[string]any:
		return []section{{key, label, value}}
	case []map[string]any:
		for _, table := range value {
			items = append(items, table)
		}
	case []any:
		items = value
	default:
		items = []any{value}
	}
	var sections []section
	for i, item := range items {
		table, ok := item.(map[string]any)
		if !ok {
			r.fail(parent, name, "must be tables, each under a [[..."+name+"]] heading")
			return nil
		}
		sections = append(sections, section{settings.Join(key, strconv.Itoa(i)), label, table})
	}
	return sections
}
