// Package reference describes the config, as a JSON Schema and as a page of the manual. Both come
// from the structs that the config is read into, so neither can disagree with it.
package reference

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/toml"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	groupSummary = "Holds other filters, so that they share one condition."
	thenHelp     = "The filters for events that meet `when`."
	elseHelp     = "The filters for the other events. Or `true`, as for any filter."

	filterElseHelp = "Take only the events that did not meet the `when` of the filter just before this one. With its own `when` this is an else-if, and another else may follow."
	outputElseHelp = "Take only the events that meet the `when` of no output above this one. With its own `when` this is an else-if. Without one it takes all the rest, and the outputs below start a new chain."

	filterWhenHelp = "The condition for an event to be filtered. Default: every event."
	outputWhenHelp = "The condition for an event to go to this output. Default: every event."
)

// kind is the inputs, the filters or the outputs.
type kind struct {
	name   string
	common []settings.Field
	types  []component
}

// component is one type of a kind.
type component struct {
	// names are the type's name and then its aliases.
	names   []string
	summary string
	own     []settings.Field
	// common has this type's defaults.
	common []settings.Field
	fixed  []string
}

func kinds(catalog config.Catalog) []kind {
	return []kind{
		kindOf("input", settings.FieldsOf[config.InputSettings](), catalog.Inputs),
		kindOf("filter", withWhen(settings.FieldsOf[config.FilterSettings](), filterWhenHelp, filterElseHelp), catalog.Filters),
		kindOf("output", withWhen(settings.FieldsOf[config.OutputSettings](), outputWhenHelp, outputElseHelp), catalog.Outputs),
	}
}

func topLevelFields() []settings.Field {
	return slices.Concat(settings.FieldsOf[toml.IncludeSettings](), settings.FieldsOf[config.Settings]())
}

func pipelineFields() []settings.Field {
	return slices.Concat(settings.FieldsOf[config.PipelineSettings](), settings.FieldsOf[toml.LogstashSettings]())
}

// withWhen adds `when` and `else` after `name`. They are TOML's way to write a condition, so no settings
// struct has them.
func withWhen(common []settings.Field, whenHelp, elseHelp string) []settings.Field {
	return slices.Insert(common, 1,
		settings.Field{Key: "when", Help: whenHelp, Type: settings.Type{Kind: settings.String}},
		settings.Field{Key: "else", Help: elseHelp, Type: settings.Type{Kind: settings.Bool}})
}

func kindOf[C any](name string, common []settings.Field, specs []sdk.Spec[C]) kind {
	k := kind{name: name, common: common}
	for i, spec := range specs {
		names := config.TypeNames(specs, i)
		if len(names) == 0 {
			continue
		}
		k.types = append(k.types, component{
			names: names, summary: spec.Summary, fixed: spec.Fixed,
			own:    withDefaults("", settings.Describe(spec.Settings()), spec.Defaults),
			common: withDefaults("", common, spec.Defaults),
		})
	}
	slices.SortFunc(k.types, func(a, b component) int { return strings.Compare(a.names[0], b.names[0]) })
	return k
}

func withDefaults(prefix string, fields []settings.Field, defaults map[string]string) []settings.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		key := settings.Join(prefix, f.Key)
		if value, overridden := defaults[key]; overridden {
			f.Default = value
		}
		f.Type.Fields = withDefaults(key, f.Type.Fields, defaults)
	}
	return fields
}
