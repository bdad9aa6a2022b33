package config

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// Catalog is the types that a config can name. Where two specs of one kind share a name or an alias,
// it means the later one, so that a program can replace a built-in type by appending its own. The
// earlier spec keeps its other names.
type Catalog struct {
	Inputs  []sdk.Spec[sdk.Input]
	Filters []sdk.Spec[sdk.Filter]
	Outputs []sdk.Spec[sdk.Output]
}

// TypeNames returns the name and the aliases of specs[i], less those that a later spec has taken.
func TypeNames[C any](specs []sdk.Spec[C], i int) []string {
	names := append([]string{specs[i].Name}, specs[i].Aliases...)
	return slices.DeleteFunc(names, func(name string) bool {
		_, taken := findSpec(specs[i+1:], name)
		return taken
	})
}

// findSpec returns the last spec that has the name, in any letter case.
func findSpec[C any](specs []sdk.Spec[C], name string) (sdk.Spec[C], bool) {
	matches := func(other string) bool { return strings.EqualFold(name, other) }
	for _, spec := range slices.Backward(specs) {
		if matches(spec.Name) || slices.ContainsFunc(spec.Aliases, matches) {
			return spec, true
		}
	}
	return sdk.Spec[C]{}, false
}

// nameAsWritten returns the alias by which a config has named a spec, or else the spec's own name.
func nameAsWritten[C any](spec sdk.Spec[C], written string) string {
	for _, alias := range spec.Aliases {
		if strings.EqualFold(alias, written) {
			return alias
		}
	}
	return spec.Name
}
