package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Component is an input, a filter or an output.
type Component[C any] struct {
	Spec sdk.Spec[C]
	// Instance is built and not opened.
	Instance C
	// Resources are what it needs for itself alone.
	Resources []sdk.Resource
	// Listen is the address of its first listener, if it has one.
	Listen string
	// Certificates are those of its `tls` tables, as their files were when the config was loaded.
	Certificates []tlsconfig.Expiry

	table    map[string]any // the type's own keys, as written
	identity string
	settings any
}

// Rebuild returns another instance, for when the first has been closed.
func (c Component[C]) Rebuild() (C, error) { return c.Spec.Build(c.settings) }

// Written returns the type and its own keys as text, which is the same each time a config is loaded.
// It may hold secrets.
func (c Component[C]) Written() string {
	return fmt.Sprintf("%s %q %#v", c.Spec.Name, c.identity, c.table)
}

// Same reports whether two components have the same type and the same keys of that type's own.
// Specs of one name, from different catalogs, are told apart by their settings structs. A component
// that was made from files may say that they have changed, and is then the same as no other.
func (c Component[C]) Same(other Component[C]) bool {
	sameType := c.Spec.Name == other.Spec.Name && c.Spec.Settings() == other.Spec.Settings()
	if !sameType || c.identity != other.identity || !reflect.DeepEqual(c.table, other.table) {
		return false
	}
	fromFiles, ok := any(c.Instance).(interface{ Outdated() bool })
	return !ok || !fromFiles.Outdated()
}

// warner is a settings struct, or a table or a value within one, that can tell what is valid but unlikely
// to be wanted. It names its own keys with sdk.Invalid.
type warner interface {
	Warnings() []error
}

// dataWarner is a component that can tell the same of the data that it has loaded.
type dataWarner interface {
	DataWarnings() []error
}

// textLocator is a settings struct with scripts, whose faults it reports by their own lines.
type textLocator interface {
	LocateText(func(key string) (file string, line int))
}

// placedError is such a fault.
type placedError interface {
	error
	Place() (file string, line int, message string)
}

// locateText returns where the text of a key's value begins.
func (t Table) locateText(key string) (file string, line int) {
	at := t.Locate(key)
	if at.TextBelow {
		at.Line++
	}
	return at.File, at.Line
}

// certificateTable is a `tls` table.
type certificateTable interface {
	Expiries() []tlsconfig.Expiry
}

// buildComponent builds a node, and fills common with the keys that every component of its kind
// takes. It returns the node's place too, for further messages about it.
func buildComponent[C, Common any](b *builder, kind string, node Node, specs []sdk.Spec[C], common *Common) (Component[C], place) {
	spec, found := node.Spec.(sdk.Spec[C])
	if !found {
		spec, found = findSpec(specs, node.Type)
	}
	if !found {
		at := place{node.Settings, kind}
		failType(b, at, node, specs)
		return Component[C]{}, at
	}
	at := place{node.Settings, cmp.Or(node.Label, nameAsWritten(spec, node.Type)) + " " + kind}
	commonFields := settings.Describe(reflect.TypeFor[Common]())
	commonPart, ownPart := at.split(commonFields)
	c := Component[C]{Spec: spec, table: ownPart.Values, identity: node.Identity}
	if c.build(b, ownPart, node.Adjust) {
		c.adoptDefaults()
	}
	for _, fault := range settings.Errors(commonPart.decode(common, c.Spec.Defaults)) {
		if at.has(fault.Key) || c.Spec.Defaults[fault.Key] == "" {
			b.fail(at, fault.Key, "%v", fault.Err)
		} else {
			b.fail(at, fault.Key, "the default that this %s declares is not valid: %v", kind, fault.Err)
		}
	}
	for _, key := range c.Spec.Fixed {
		if at.has(key) && !hasDefault(*common, key, c.Spec.Defaults) {
			b.failFixed(at, key, cmp.Or(c.Spec.Defaults[key], taggedDefault(commonFields, key)))
		}
	}
	return c, at
}

func failType[C any](b *builder, at place, node Node, specs []sdk.Spec[C]) {
	var names []string
	for i := range specs {
		names = append(names, TypeNames(specs, i)...)
	}
	if node.Type == "" {
		b.fail(at, "type", "is required: choose from %s", strings.Join(names, ", "))
	} else {
		b.fail(at, "type", "unknown type %q; %s", node.Type, cmp.Or(node.TypeAdvice, settings.SuggestOrRefer(node.Type, names, settings.Reference)))
	}
}

// split parts a table into the given fields and the rest. Neither part has the reserved keys.
func (at place) split(fields []settings.Field) (named, rest place) {
	named = at
	named.Values = map[string]any{}
	rest = at
	rest.Values = maps.Clone(at.Values)
	rest.Reserved = slices.Clone(at.Reserved)
	for _, field := range fields {
		if value, given := at.Values[field.Key]; given {
			named.Values[field.Key] = value
		}
		rest.Reserved = append(rest.Reserved, field.Key)
	}
	for _, key := range rest.Reserved {
		delete(rest.Values, key)
	}
	return named, rest
}

// build makes the instance from the type's own keys, and reports whether it could.
func (c *Component[C]) build(b *builder, at place, adjust func(settings any)) bool {
	own := reflect.New(c.Spec.Settings())
	err := at.decode(own.Interface(), c.Spec.Defaults)
	if !b.check(at, err) || len(at.Unresolved) > 0 {
		if adjust == nil && len(at.Unresolved) == 0 {
			c.findFurtherFaults(b, at, err)
		}
		return false
	}
	if scripts, ok := own.Interface().(textLocator); ok {
		scripts.LocateText(at.locateText)
	}
	if adjust != nil {
		adjust(own.Interface())
	}
	c.settings = own.Elem().Interface()
	c.Resources = c.Spec.Resources(c.settings)
	for _, resource := range c.Resources {
		b.claim(at, resource)
		if c.Listen == "" && isListener(resource) {
			c.Listen = resource.Name
		}
	}
	instance, err := c.Rebuild()
	if !b.check(at, err) {
		return false // whatever came with the error may be half built
	}
	c.Instance = instance
	for _, found := range settings.Find[certificateTable](c.settings) {
		c.Certificates = append(c.Certificates, found.Table.Expiries()...)
	}
	for _, found := range settings.Find[warner](c.settings) {
		b.addWarnings(at, found.Key, found.Table.Warnings())
	}
	if loaded, ok := any(instance).(dataWarner); ok {
		b.addWarnings(at, "", loaded.DataWarnings())
	}
	return true
}

// addWarnings takes warnings that name their keys within a table of a component's settings.
func (b *builder) addWarnings(at place, table string, warnings []error) {
	for _, warning := range settings.Errors(errors.Join(warnings...)) {
		b.warnings = append(b.warnings, at.Diagnose(at.label, settings.Join(table, warning.Key), warning.Err.Error()))
	}
}

// defaulter is a component that knows its [sdk.Spec.Defaults] and [sdk.Spec.Fixed] only once it is built,
// as one that stands for a plugin does.
type defaulter interface {
	Defaults() (defaults map[string]string, fixed []string)
}

// adoptDefaults lays what the instance declares over this component's copy of the spec.
func (c *Component[C]) adoptDefaults() {
	declarer, ok := any(c.Instance).(defaulter)
	if !ok {
		return
	}
	defaults, fixed := declarer.Defaults()
	merged := map[string]string{}
	maps.Copy(merged, c.Spec.Defaults)
	maps.Copy(merged, defaults)
	c.Spec.Defaults = merged
	c.Spec.Fixed = slices.Concat(c.Spec.Fixed, fixed)
}

// hasDefault reports whether a key has the value that it would have if it were left out.
func hasDefault[Common any](common Common, key string, defaults map[string]string) bool {
	var unset Common
	_ = settings.Decode(nil, &unset, settings.Options{Defaults: defaults}) // a bad default then matches no value
	return reflect.DeepEqual(settings.Lookup(common, key), settings.Lookup(unset, key))
}

// taggedDefault returns the `default` tag of a key, which may be within a table.
func taggedDefault(fields []settings.Field, key string) string {
	name, rest, nested := strings.Cut(key, ".")
	i := slices.IndexFunc(fields, func(field settings.Field) bool { return field.Key == name })
	switch {
	case i < 0:
		return ""
	case nested:
		return taggedDefault(fields[i].Type.Fields, rest)
	}
	return fields[i].Default
}

func (b *builder) failFixed(at place, key, value string) {
	if value == "" {
		b.fail(at, key, "cannot be changed for this type: leave it out")
	} else {
		b.fail(at, key, "can only be %q for this type", value)
	}
}
