package toml

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/lang/expression"
	"github.com/pipeline/pipeline/internal/settings"
)

// reader adds a document's pipelines to its loader's tree.
type reader struct {
	*document
	*loader
	dir        string
	pipelines  []section
	unresolved []string // keys, from the root, whose value has an unset variable or a syntax error
}

// section is a table of the document.
type section struct {
	key    string // from the root
	kind   string // pipeline, input, filter, output or test; empty for the top level
	label  string // for messages
	values map[string]any
}

// read finds the document's pipelines, and expands its variables.
func (r *reader) read() {
	r.reportSyntaxErrors()
	root := section{values: r.values}
	r.pipelines = r.sections(root, "pipeline", "pipeline")
	r.dropHeadless()
	if r.filtersOnly { // remove what trying filters has no use for, before its variables are looked up
		delete(root.values, "admin")
		for _, s := range r.pipelines {
			delete(s.values, "input")
			delete(s.values, "output")
			delete(s.values, "test")
		}
	}
	r.expand("", r.values)
}

// dropHeadless reports components that have no [[pipeline]] above them in their file. TOML makes them a pipeline
// of their own, whose lack of a name and of the other components would only mislead.
func (r *reader) dropHeadless() {
	table, isSingle := r.values["pipeline"].(map[string]any)
	if !isSingle || len(table) == 0 || ownPipelineHeading.MatchString(r.source) || !pipelineHeading.MatchString(r.source) {
		return
	}
	for key := range table {
		if !slices.Contains([]string{"input", "filter", "output", "test"}, key) {
			return
		}
	}
	r.fail(r.pipelines[0], "", "there is no [[pipeline]] above this heading: add one with a name, and keep each pipeline in one file")
	r.pipelines = nil
}

func (r *reader) reportSyntaxErrors() {
	if len(r.faults) == 0 {
		return
	}
	for line, message := range r.faults {
		r.tree.Errors = append(r.tree.Errors, config.Diagnostic{Position: config.Position{File: r.path, Line: line}, Message: message})
	}
	for key := range r.offsets {
		if r.faults[r.position(key).Line] != "" {
			r.unresolved = append(r.unresolved, key)
		}
	}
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
		p.Inputs = append(p.Inputs, r.component(input, "type"))
	}
	p.Outputs = r.outputs(s)
	if len(p.Inputs) == 0 {
		r.fail(s, "", "has no [[pipeline.input]]: add at least one")
	}
	if len(p.Outputs) == 0 {
		r.fail(s, "", "has no [[pipeline.output]]: add at least one")
	}
	return p
}

func (s section) isGroup() bool {
	untyped := s.values["type"] == nil && s.values["then"] != nil
	return s.kind == "filter" && (untyped || strings.EqualFold(s.typeName(), config.GroupType))
}

func (r *reader) filter(s section) config.Node {
	if s.isGroup() {
		return r.group(s)
	}
	return r.conditional(s)
}

func (r *reader) group(s section) config.Node {
	node := config.Node{
		Type:      config.GroupType,
		Settings:  r.table(s, "type", "when", "then", "else"),
		Condition: r.condition(s),
		Then:      r.filters(s, "then"),
	}
	if s.hasElseFilters() {
		node.Else = r.filters(s, "else")
	}
	if len(node.Then) == 0 {
		r.fail(s, "", "a group needs filters under `then`")
	}
	if len(node.Else) > 0 && s.values["when"] == nil {
		r.fail(s, "else", "needs a `when` in the same group: it takes the events that do not meet that condition")
	}
	return node
}

// conditional reads a filter or an output.
func (r *reader) conditional(s section) config.Node {
	s.label = strings.TrimSpace(s.typeName() + " " + s.label)
	node := r.component(s, "type", "when", "else")
	node.Condition = r.condition(s)
	return node
}

func (r *reader) component(s section, reserved ...string) config.Node {
	return config.Node{
		Type:       s.typeName(),
		TypeAdvice: adviser{s.kind, r.catalog}.typeAdvice(s.typeName()),
		Settings:   r.table(s, reserved...),
	}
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
	for _, warning := range keys.When.ConditionWarnings() {
		r.tree.Warnings = append(r.tree.Warnings, r.table(s).Diagnose(s.label, "when", warning.Error()))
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
		Advise:   adviser{s.kind, r.catalog}.advise,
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
func (r *reader) sections(parent section, name, kind string) []section {
	key := settings.Join(parent.key, name)
	var items []any
	switch value := parent.values[name].(type) {
	case nil:
	case map[string]any:
		return []section{{key, kind, kind, value}}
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
			r.fail(parent, name, "must be a list of tables: write each under its own heading, such as [["+heading(key)+"]]")
			return nil
		}
		sections = append(sections, section{settings.Join(key, strconv.Itoa(i)), kind, kind, table})
	}
	return sections
}

// heading returns a key without its list indexes, as a heading spells it.
func heading(key string) string {
	isIndex := func(part string) bool { return strings.Trim(part, "0123456789") == "" }
	return strings.Join(slices.DeleteFunc(strings.Split(key, "."), isIndex), ".")
}
