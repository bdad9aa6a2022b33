package plugin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/settings"
)

// Options are those of one plugin block, with variables expanded and repeats merged.
//
// Reading an option declares it: one that was written and never asked for is reported as unknown. So
// read every option whatever the others are. A fault is recorded with its line, and the reading goes on
// with the default.
type Options struct {
	*Context
	// Name is the plugin's name.
	Name string

	label      string // such as "grok filter"
	position   config.Position
	given      map[string]*option
	known      map[string]bool
	codecs     []*Options
	ecs        bool
	unresolved bool
	abandoned  bool
}

type option struct {
	syntax.Entry
	unset bool // it holds a variable that is not set, so nothing more can be said of it
}

// NewOptions reads a block. kind is "input", "filter", "output" or "codec".
func NewOptions(c *Context, kind string, block *syntax.Plugin) *Options {
	return newOptions(c, kind, block, c.ECS)
}

func newOptions(c *Context, kind string, block *syntax.Plugin, ecs bool) *Options {
	o := &Options{
		Context:  c,
		Name:     block.Name,
		label:    block.Name + " " + kind,
		position: block.Position,
		given:    map[string]*option{},
		known:    map[string]bool{},
		ecs:      ecs,
	}
	for _, entry := range block.Options {
		var resolved bool
		entry.Value, resolved = c.Expand(entry.Value)
		if earlier := o.given[entry.Key]; earlier != nil {
			o.merge(earlier, entry)
		} else {
			o.given[entry.Key] = &option{Entry: entry}
		}
		if !resolved {
			o.given[entry.Key].unset = true
			o.unresolved = true
		}
	}
	if mode := o.Enum("ecs_compatibility", "", "disabled", "v1", "v8"); mode != "" {
		o.ecs = mode != "disabled"
	}
	if !o.Bool("enable_metric", true) {
		o.Note("enable_metric", "is ignored: every plugin has metrics")
	}
	return o
}

// ECS reports whether the plugin uses the names of the Elastic Common Schema.
func (o *Options) ECS() bool { return o.ecs }

// ByECS returns the first name in ECS mode, and else the second.
func (o *Options) ByECS(ecs, legacy string) string {
	if o.ecs {
		return ecs
	}
	return legacy
}

// Value returns an option as it is, and whether it was given.
func (o *Options) Value(name string) (syntax.Value, bool) {
	o.known[name] = true
	if given := o.given[name]; given != nil {
		return given.Value, true
	}
	return syntax.Value{}, false
}

// Has reports whether an option was given. It does not declare it.
func (o *Options) Has(name string) bool { return o.given[name] != nil }

// Position returns where an option's value begins, or else where the plugin does.
func (o *Options) Position(name string) config.Position {
	if given := o.given[name]; given != nil {
		return given.Value.Position
	}
	return o.position
}

// Require reports each of the options that was not given.
func (o *Options) Require(names ...string) {
	for _, name := range names {
		if !o.Has(name) {
			o.Fail(name, "is required")
		}
	}
}

// Renamed lets an option be written under an older name. Call it before reading the option.
func (o *Options) Renamed(old, name string) {
	switch {
	case !o.Has(old):
	case o.Has(name):
		o.Fail(old, "is the old name of %s, which is set too: remove one", name)
	default:
		o.given[name] = o.given[old]
	}
	delete(o.given, old)
}

// Ignore accepts tuning options that mean nothing here, with a note that gives the reason.
func (o *Options) Ignore(reason string, names ...string) {
	for _, name := range names {
		if _, given := o.Value(name); given {
			o.Note(name, "is ignored: %s", reason)
		}
	}
}

// Refuse rejects options that would change events or security, and says what to do instead.
func (o *Options) Refuse(instead string, names ...string) {
	for _, name := range names {
		if _, given := o.Value(name); given {
			o.given[name].unset = false // no value would do
			o.Fail(name, "is not supported: %s", instead)
		}
	}
}

// Unsupported rejects the whole plugin, and has nothing more said about its options.
func (o *Options) Unsupported(instead string) {
	o.Context.Fail(o.position, "the %s is not supported: %s", o.label, instead)
	o.unresolved = true
	o.abandoned = true
}

// Fail records an error in an option, or in the plugin if name is empty.
func (o *Options) Fail(name, format string, args ...any) {
	o.FailAt(o.Position(name), name, format, args...)
}

// FailAt is [Options.Fail] for a place within the option's value.
func (o *Options) FailAt(at config.Position, name, format string, args ...any) {
	o.unresolved = true
	if given := o.given[name]; given == nil || !given.unset {
		o.Context.Fail(at, "%s%s", o.prefix(name), fmt.Sprintf(format, args...))
	}
}

// Note records a note about an option, or about the plugin if name is empty.
func (o *Options) Note(name, format string, args ...any) {
	o.Context.Note(o.Position(name), "%s%s", o.prefix(name), fmt.Sprintf(format, args...))
}

// Absent records that something an option names is not on this machine. The plugin is then not built.
func (o *Options) Absent(name, format string, args ...any) {
	o.unresolved = true
	if given := o.given[name]; given == nil || !given.unset {
		o.Context.Absent(o.Position(name), "%s%s", o.prefix(name), fmt.Sprintf(format, args...))
	}
}

func (o *Options) prefix(name string) string {
	if given := o.given[name]; given != nil {
		name = given.Key // as it was written
	}
	if name == "" {
		return o.label + ": "
	}
	return o.label + ": " + name + ": "
}

// Codec returns the options of the codec that an option names, or of the fallback.
func (o *Options) Codec(name, fallback string) *Options {
	block := &syntax.Plugin{Position: o.Position(name), Name: fallback}
	if v, given := o.single(name); given && v.Kind == syntax.Block {
		block = v.Plugin
	} else if given && !o.given[name].unset {
		block.Name = v.String()
	}
	codec := newOptions(o.Context, "codec", block, o.Context.ECS) // the pipeline's mode, whatever its plugin's is
	codec.String("id", "")
	o.codecs = append(o.codecs, codec)
	return codec
}

// Failed reports whether a fault has been found, after which the plugin is not built.
func (o *Options) Failed() bool { return o.unresolved }

// Finish reports the options that nobody has read, and whether the plugin can be built.
func (o *Options) Finish() bool {
	for _, name := range slices.Sorted(maps.Keys(o.given)) {
		if !o.known[name] && !o.abandoned {
			o.given[name].unset = false
			o.Fail(name, "unknown option; %s", settings.SuggestOrRefer(name, slices.Sorted(maps.Keys(o.known)), "Logstash's documentation of the plugin"))
		}
	}
	for _, codec := range o.codecs {
		if !codec.Finish() {
			o.unresolved = true
		}
	}
	return !o.unresolved
}

// Identity is equal for two plugins that do the same, so that a reload can keep one.
func (o *Options) Identity() string {
	var text strings.Builder
	fmt.Fprint(&text, o.label, o.ecs)
	for _, name := range slices.Sorted(maps.Keys(o.given)) {
		fmt.Fprintf(&text, " %q %q", name, o.given[name].Value)
	}
	for _, codec := range o.codecs {
		text.WriteString(codec.Identity())
	}
	return text.String()
}
