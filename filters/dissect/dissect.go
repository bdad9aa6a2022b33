// Package dissect takes text apart at fixed delimiters.
package dissect

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/dissection"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field   event.Path        `toml:"field" default:"message" help:"The field to take apart. An event without it is left alone."`
	Match   []string          `toml:"match" required:"true" help:"The patterns to try, in order: delimiters between %{field}, %{+appended}, %{?skipped}, %{&indirect} and %{padded->}."`
	Target  event.Path        `toml:"target" help:"The object to put the fields in. Default: the event."`
	Convert sdk.Table[string] `toml:"convert" enum:"int,integer,float" help:"Fields to convert after a match, each with its type."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_dissectfailure" help:"The tags of an event that no pattern matches."`
}

// Spec describes the dissect filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("dissect", "Takes text apart into fields at fixed delimiters.", build)
}

type filter struct {
	config
	success     *edit.Success
	patterns    []*pattern
	conversions []conversion
}

type conversion struct {
	path                   event.Path
	parse                  func([]byte) event.Value
	missingTag, invalidTag string
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	f, errs := &filter{config: c, success: success}, []error{err}
	for i, source := range c.Match {
		p, err := compile(source, c.Target)
		f.patterns = append(f.patterns, p)
		if err != nil {
			errs = append(errs, sdk.Invalid("match."+strconv.Itoa(i), "%w", err))
		}
	}
	for _, entry := range c.Convert {
		path, err := event.ParsePath(entry.Key)
		if err != nil {
			errs = append(errs, sdk.Invalid("convert."+entry.Key, "%w", err))
		}
		parse, suffix := edit.Integer, entry.Key+"_int"
		if entry.Value == "float" {
			parse, suffix = edit.Float, entry.Key+"_float"
		}
		f.conversions = append(f.conversions, conversion{
			c.Target.Child(path.Keys()...), parse, "_dataconversionnullvalue_" + suffix, "_dataconversionuncoercible_" + suffix,
		})
	}
	return edit.Func(f.apply), errors.Join(errs...)
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	v := e.Get(f.Field)
	if !v.Exists() {
		return
	}
	if v.Kind() == event.Null || !f.match(e, v.Bytes(), s) {
		e.Fail(func() string { return f.whyNot(e, v) }, f.TagOnFailure...)
		return
	}
	for i := range f.conversions {
		c := &f.conversions[i]
		if v := e.Get(c.path); v.Kind() <= event.Null {
			dissection.FailToConvert(e, &c.path, v, c.missingTag)
		} else if !e.Set(c.path, c.parse(v.Bytes())) {
			dissection.FailToConvert(e, &c.path, v, c.invalidTag)
		}
	}
	f.success.Apply(e, s)
}

func (f *filter) match(e *event.Event, text []byte, s *edit.Scratch) bool {
	for _, p := range f.patterns {
		if p.Cut(text, s) {
			return p.store(e, s)
		}
	}
	return false
}

// whyNot names the pattern that gets furthest in the field.
func (f *filter) whyNot(e *event.Event, v event.Value) string {
	closest, furthest := f.Field.String()+" is null", -1
	if v.Kind() == event.Null {
		return closest
	}
	for i, p := range f.patterns {
		reason, read := p.Explain(v.Bytes())
		if reason == "" {
			return edit.WhyNotFilled(e, f.Target, p.fields.Paths()...)
		}
		if read > furthest {
			closest = fmt.Sprintf("%s: pattern %d: %s", f.Field, i+1, reason)
			furthest = read
		}
	}
	return closest
}
