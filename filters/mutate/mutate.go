// Package mutate sets, renames, converts and removes fields.
package mutate

import (
	"errors"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/expression"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// config lists the operations in the order in which they run, which is Logstash's.
type config struct {
	Coerce     sdk.Table[any]                   `toml:"coerce" help:"Values for fields that exist and are null."`
	Rename     sdk.Table[event.Path]            `toml:"rename" help:"Fields to move, each with its new name."`
	Update     sdk.Table[any]                   `toml:"update" help:"Like set, but only for fields that already exist."`
	Set        sdk.Table[any]                   `toml:"set" help:"Fields to set, each with a template, or a number, boolean or list."`
	Convert    sdk.Table[string]                `toml:"convert" enum:"integer,int,integer_eu,int_eu,float,float_eu,string,boolean" help:"Fields to convert, each with its type. A comma may only separate thousands, as in 1,234.5. The _eu types read 1.234,5."`
	Gsub       []gsubConfig                     `toml:"gsub" help:"Replacements of every match of a regular expression."`
	Uppercase  []event.Path                     `toml:"uppercase" help:"Fields to put in upper case."`
	Capitalize []event.Path                     `toml:"capitalize" help:"Fields to put in lower case with a capital first."`
	Lowercase  []event.Path                     `toml:"lowercase" help:"Fields to put in lower case."`
	Strip      []event.Path                     `toml:"strip" help:"Fields to trim of leading and trailing white space."`
	Split      sdk.Table[string]                `toml:"split" help:"Text fields to split into lists, each with its separator. A single space splits at any white space."`
	Join       sdk.Table[string]                `toml:"join" help:"Lists to join into text, each with its separator."`
	Merge      sdk.Table[[]event.Path]          `toml:"merge" help:"Fields, each with the fields to merge into it: objects key by key, anything else into a list."`
	Copy       sdk.Table[event.Path]            `toml:"copy" help:"Fields to copy, each with its destination."`
	Compute    sdk.Table[expression.Expression] `toml:"compute" help:"Fields to set, each to the value of an expression. A nil result leaves the field alone."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_mutate_error" help:"The tags of an event on which an operation fails. Its later operations are skipped, unless that one is a convert."`
}

// Spec describes the mutate filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("mutate", "Sets, renames, converts and removes fields. Its operations run in the order listed here.", build)
}

// operation changes an event, or reports that it cannot.
type operation func(*event.Event, *edit.Scratch) bool

func build(c config) (sdk.Filter, error) {
	var p plan
	p.assign("coerce", c.Coerce, func(v event.Value) bool { return v.Kind() == event.Null })
	forEach(&p, "rename", c.Rename, rename)
	p.assign("update", c.Update, event.Value.Exists)
	p.assign("set", c.Set, nil)
	forEach(&p, "convert", c.Convert, convert)
	p.gsub(c.Gsub)
	p.onText("uppercase", c.Uppercase, edit.Case("uppercase").Append)
	p.onText("capitalize", c.Capitalize, edit.Case("capitalize").Append)
	p.onText("lowercase", c.Lowercase, edit.Case("lowercase").Append)
	p.onText("strip", c.Strip, appendStripped)
	forEach(&p, "split", c.Split, split)
	forEach(&p, "join", c.Join, join)
	forEach(&p, "merge", c.Merge, merge)
	forEach(&p, "copy", c.Copy, copyTo)
	forEach(&p, "compute", c.Compute, compute)
	success, err := c.Success()
	for _, entry := range c.Compute {
		p.assets = append(p.assets, entry.Value.Assets()...)
	}
	return edit.WithAssets(p.assets, func(e *event.Event, s *edit.Scratch) {
		for i := range p.steps {
			if step := &p.steps[i]; !step.apply(e, s) {
				e.Fail(func() string { return step.whyNot(e) }, c.TagOnFailure...)
				if !step.goesOn() {
					return
				}
			}
			e.Sweep()
		}
		success.Apply(e, s)
	}), errors.Join(append(p.errs, err)...)
}

// plan collects the operations of a config, and its faults.
type plan struct {
	steps  []step
	assets []sdk.Asset
	errs   []error
}

func (p *plan) add(key string, path event.Path, apply operation) {
	p.steps = append(p.steps, step{apply: apply, key: key, path: path})
}

// forEach adds an operation for each field of a table.
func forEach[V any](p *plan, key string, table sdk.Table[V], newOperation func(event.Path, V) operation) {
	for _, entry := range table {
		path, err := event.ParsePath(entry.Key)
		if err != nil {
			p.errs = append(p.errs, sdk.Invalid(key+"."+entry.Key, "%w", err))
		}
		p.steps = append(p.steps, step{newOperation(path, entry.Value), key, path, entry.Value})
	}
}

// assign sets the fields of a table: all of them, or those whose present value passes a test.
func (p *plan) assign(key string, table sdk.Table[any], only func(event.Value) bool) {
	assignments, err := edit.Assignments(key, table)
	p.errs = append(p.errs, err)
	for _, a := range assignments {
		p.add(key, a.Path, func(e *event.Event, s *edit.Scratch) bool {
			return only != nil && !only(e.Get(a.Path)) || e.Set(a.Path, a.Value(e, s))
		})
	}
}

func (p *plan) onText(key string, paths []event.Path, appendChanged func(dst, text []byte) []byte) {
	for _, path := range paths {
		p.add(key, path, mapField(path, func(_ *event.Event, v event.Value, s *edit.Scratch) event.Value {
			if v.Kind() != event.String {
				return v
			}
			s.Text = appendChanged(s.Text[:0], v.Bytes())
			return event.TextBytes(s.Text)
		}))
	}
}

// mapField replaces a field, or each element of a list, by a function of it.
func mapField(path event.Path, f func(*event.Event, event.Value, *edit.Scratch) event.Value) operation {
	return func(e *event.Event, s *edit.Scratch) bool {
		v := e.Get(path)
		return !v.Exists() || s.Map(e, path, v, f)
	}
}
