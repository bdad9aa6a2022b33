// Package dedot takes the dots out of fields' names.
package dedot

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// maxDepth bounds the objects that the dots in one name can make.
const maxDepth = 100

type config struct {
	Fields    []event.Path `toml:"fields" help:"The fields to rename, written as [a.b] or [labels][app.name]. Default: all at the top level."`
	Separator string       `toml:"separator" default:"_" help:"What takes the place of a dot."`
	Nested    bool         `toml:"nested" help:"Whether a.b becomes the member b of an object a instead."`
	Recursive bool         `toml:"recursive" help:"Whether the members of those fields are renamed too, at any depth."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_de_dot_error" help:"The tags of an event with a field that cannot be renamed."`
}

// Spec describes the de_dot filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("de_dot", "Takes the dots out of fields' names, or makes nested objects of them.", build)
}

func build(c config) (sdk.Filter, error) {
	if strings.Contains(c.Separator, ".") {
		return nil, sdk.Invalid("separator", "cannot hold a dot")
	}
	var fields [][]string
	for _, path := range c.Fields {
		fields = append(fields, path.Keys())
	}
	success, err := c.Success()
	return edit.Func(func(e *event.Event, s *edit.Scratch) {
		all := c.Fields != nil || c.renameMembers(e, nil, e.Get(event.Path{}))
		for i, path := range c.Fields {
			all = c.rename(e, fields[i], e.Get(path)) && all
		}
		if all {
			success.Apply(e, s)
		} else {
			e.Fail(nil, c.TagOnFailure...) // the reason was given where the field was met
		}
	}), err
}

// renameMembers renames those of the object that keys lead to. It reports whether all could be.
func (c *config) renameMembers(e *event.Event, keys []string, object event.Value) (all bool) {
	all = true
	for key, member := range object.Members() {
		if bytes.IndexByte(key, '.') >= 0 || c.descends(member) {
			inner := append(slices.Clip(keys), string(key))
			// An earlier member may have been renamed into this one.
			all = c.rename(e, inner, e.Get(event.PathOf(inner...))) && all
		}
		if !e.Reserve(0) {
			return false
		}
	}
	return all
}

func (c *config) descends(v event.Value) bool {
	return c.Recursive && v.Kind() == event.Object && bytes.IndexByte(v.Bytes(), '.') >= 0
}

// rename moves the field that keys lead to, whose value is v. One that cannot be moved stays.
func (c *config) rename(e *event.Event, keys []string, v event.Value) bool {
	dotted := slices.IndexFunc(keys, func(key string) bool { return strings.Contains(key, ".") })
	if dotted >= 0 && v.Exists() {
		renamed := c.withoutDots(keys)
		target := event.PathOf(renamed...)
		// What a sender names cannot replace what "@metadata" holds.
		intrudes := renamed != nil && renamed[0] == "@metadata" && dotted == 0 && e.Get(target).Exists()
		if intrudes || !e.Set(target, v) {
			e.Fail(func() string { return whyNotRenamed(e, keys, target, intrudes) })
			return false
		}
		e.Remove(event.PathOf(keys...))
		for n := len(keys) - 1; n > dotted && string(e.Get(event.PathOf(keys[:n]...)).Bytes()) == "{}"; n-- {
			e.Remove(event.PathOf(keys[:n]...))
		}
		keys = renamed
	}
	if c.descends(v) && len(keys) >= maxDepth {
		e.Fail(func() string { return fmt.Sprintf("%s is nested more than %d deep", keys[0], maxDepth) })
		return false
	}
	return !c.descends(v) || c.renameMembers(e, keys, v)
}

func whyNotRenamed(e *event.Event, keys []string, target event.Path, intrudes bool) string {
	cause := fmt.Sprintf("the new name would have an empty part, or more than %d parts", maxDepth)
	if intrudes {
		cause = "it would replace " + target.String()
	} else if !target.IsZero() {
		cause = edit.WhyNotSet(e, target)
	}
	return "renaming " + edit.Quote([]byte(keys[len(keys)-1])) + ": " + cause
}

// withoutDots returns the keys that a field is to have, or nil if they would make no name.
func (c *config) withoutDots(keys []string) []string {
	var renamed []string
	for _, key := range keys {
		if c.Nested {
			renamed = append(renamed, strings.SplitN(key, ".", maxDepth+1)...)
		} else {
			renamed = append(renamed, strings.ReplaceAll(key, ".", c.Separator))
		}
	}
	if len(renamed) > maxDepth || slices.Contains(renamed, "") {
		return nil
	}
	return renamed
}
