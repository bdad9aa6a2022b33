// Package useragent finds the browser, the operating system and the device in a User-Agent header.
package useragent

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/shape"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// maxText is how much of a header the rules see, which bounds the time that one can take.
const maxText = 512

type config struct {
	Field   event.Path   `toml:"field" required:"true" help:"The field that holds the header. Of a list, the first element. An event without it is left alone."`
	Target  event.Path   `toml:"target" help:"The object that gets the results. Default: user_agent, or with legacy names the event itself."`
	Names   string       `toml:"names" default:"ecs" enum:"ecs,legacy" help:"Whether the results are os.name, device.name and so on, or os_name, device and so on."`
	Prefix  string       `toml:"prefix" help:"Text to put ahead of each legacy name."`
	Regexes sdk.FilePath `toml:"regexes" help:"A regexes.yaml of the ua-parser project, in place of the one that is built in. It is read again on reload."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_useragentfailure" help:"The tags of an event whose target cannot be set."`
	compat.Logstash
}

// Spec describes the useragent filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("useragent", "Finds the browser, the operating system and the device in a User-Agent header.", build)
}

type filter struct {
	config
	rules     *ruleSet
	rulesFile any
	// variant begins the cache's keys, since filters that share it may name the results differently.
	variant          string
	fields, metadata *shape.Shape // metadata may be nil
	replacesField    bool
	success          *edit.Success
}

func build(c config) (sdk.Filter, error) {
	if c.Names == "ecs" && c.Prefix != "" {
		return nil, sdk.Invalid("prefix", `needs names = "legacy": with ECS names, use target`)
	}
	if c.Names == "ecs" && c.Target.IsZero() {
		c.Target = event.PathOf("user_agent")
	}
	success, successErr := c.Success()
	f := &filter{config: c, replacesField: c.Target.String() == c.Field.String(), success: success}
	f.chooseShapes()
	var err error
	f.rules, f.rulesFile, err = loadRules(string(c.Regexes))
	if err != nil {
		return nil, errors.Join(sdk.Invalid("regexes", "%w", err), successErr)
	}
	asset := sdk.Asset{ID: f.rules, Size: f.rules.size + cacheSize}
	if c.Regexes != "" {
		asset.Loading = f.rules.loading
	}
	return edit.WithAssets([]sdk.Asset{asset}, f.apply), successErr
}

func (f *filter) chooseShapes() {
	fields := make([][]string, fieldCount)
	metadata := make([][]string, fieldCount)
	for i, names := range fieldNames {
		switch {
		case f.Names == "legacy":
			fields[i] = []string{f.Prefix + names.legacy}
		case names.ecs != "":
			fields[i] = strings.Split(names.ecs, ".")
		case names.metadata != "":
			metadata[i] = strings.Split("user_agent."+names.metadata, ".")
		}
	}
	f.fields = shape.New(f.Target, fields)
	f.fields.Assume(f.Field)
	switch {
	case f.Names == "legacy":
		f.variant = fmt.Sprintf("%q", f.Prefix)
	case f.FollowsLogstash():
		f.variant = "m"
		f.metadata = shape.New(event.PathOf("@metadata", "filter"), metadata)
	default:
		f.variant = "e"
	}
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	source := shape.First(e.Get(f.Field))
	text := source.Bytes()
	if source.Kind() != event.String || len(text) == 0 {
		return
	}
	d := f.describe(text[:min(len(text), maxText)], s)
	var stored bool
	if f.replacesField {
		stored = e.Set(f.Target, d.fields.Value)
	} else {
		stored = f.fields.Merge(e, &d.fields)
	}
	if stored && (f.metadata == nil || f.metadata.Merge(e, &d.metadata)) {
		f.success.Apply(e, s)
	} else {
		e.Fail(func() string { return edit.WhyNotFilled(e, f.Target) }, f.TagOnFailure...)
	}
}

func (f *filter) describe(text []byte, s *edit.Scratch) *description {
	s.Text = append(append(s.Text[:0], f.variant...), text...)
	if known := f.rules.cache.Get(s.Text); known != nil {
		return known
	}
	values := f.rules.results(text)
	d := description{fields: f.fields.Object(values[:])}
	if f.metadata != nil {
		d.metadata = f.metadata.Object(values[:])
	}
	return f.rules.cache.Put(s.Text, d, d.fields.Size()+d.metadata.Size())
}
