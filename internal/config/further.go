package config

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/settings"
)

// findFurtherFaults is for a component with keys that cannot be decoded. It builds the component without
// them, so that the same run reports the faults of the other keys too, such as a bad pattern. It keeps
// quiet about what may only follow from leaving those keys out.
func (c *Component[C]) findFurtherFaults(b *builder, at place, decoding error) {
	at.Values = maps.Clone(at.Values)
	var lacking []string
	for _, fault := range settings.Errors(decoding) {
		name := firstName(fault.Key)
		delete(at.Values, name)
		if unknown, ok := errors.AsType[*settings.UnknownKey](fault.Err); ok && unknown.Table == "" {
			name = unknown.Meant
		}
		if name != "" {
			lacking = append(lacking, name)
		}
	}
	own := reflect.New(c.Spec.Settings())
	if at.decode(own.Interface(), c.Spec.Defaults) != nil {
		return
	}
	if scripts, ok := own.Interface().(textLocator); ok {
		scripts.LocateText(at.locateText)
	}
	_, err := c.Spec.Build(own.Elem().Interface())
	for _, fault := range settings.Errors(err) {
		mentions := func(name string) bool { return strings.Contains(fault.Err.Error(), name) }
		if at.has(firstName(fault.Key)) && !slices.ContainsFunc(lacking, mentions) {
			b.check(at, fault)
		}
	}
}

func firstName(key string) string {
	name, _, _ := strings.Cut(key, ".")
	return name
}
