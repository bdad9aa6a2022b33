package reference

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/settings"
)

type object = map[string]any

// variable matches a string that the environment fills in, which may stand for any single value.
const variable = `\$\{`

// Schema returns the config's JSON Schema, in draft 7, which TOML editors understand. It has each
// key and its type; `pipeline check` also knows the rules between keys.
func Schema(catalog config.Catalog) map[string]any {
	definitions := object{"test": table(settings.FieldsOf[config.TestSettings](), nil)}
	parts := object{"test": tables("test", "Cases for `pipeline test`.")}
	for _, k := range kinds(catalog) {
		definitions[k.name] = k.schema()
		parts[k.name] = tables(k.name, "The pipeline's "+k.name+"s.")
	}
	pipeline := table(pipelineFields(), parts)
	pipeline["if"] = object{"not": object{"required": []string{"logstash"}}}
	pipeline["then"] = object{"required": []string{"input", "output"}}
	definitions["pipeline"] = pipeline
	// No key is required, since the pipelines may be in other files.
	root := table(topLevelFields(), object{"pipeline": tables("pipeline", "The pipelines.")})
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["title"] = "pipelines.toml"
	root["definitions"] = definitions
	return root
}

// schema picks the keys by `type`. Unlike oneOf, if and then let an editor name the key at fault.
func (k kind) schema() object {
	var names []string
	var cases []object
	add := func(spellings []string, summary string, keys object) {
		names = append(names, spellings...)
		keys["description"] = summary
		condition := object{"properties": object{"type": object{"enum": spellings}}}
		if spellings[0] != config.GroupType {
			condition["required"] = []string{"type"}
		}
		cases = append(cases, object{"if": condition, "then": keys})
	}
	for _, c := range k.types {
		add(c.names, c.summary, table(slices.Concat(c.common, c.own), object{"type": true}))
	}
	schema := object{"type": "object", "required": []string{"type"}}
	if k.name == "filter" { // with no type, it is a group
		delete(schema, "required")
		otherwise := object{"description": elseHelp, "if": object{"type": []string{"array", "object"}},
			"then": tables("filter", elseHelp), "else": value(settings.Field{}, settings.Type{Kind: settings.Bool})}
		common := slices.DeleteFunc(slices.Clone(k.common), func(f settings.Field) bool { return f.Key == "else" })
		add([]string{config.GroupType}, groupSummary,
			table(common, object{"type": true, "then": tables("filter", thenHelp), "else": otherwise}, "then"))
	}
	schema["allOf"] = cases
	schema["properties"] = object{"type": choice(names, object{"description": "The type of " + k.name + "."})}
	return schema
}

func table(fields []settings.Field, more object, required ...string) object {
	properties := object{}
	for key, schema := range more {
		properties[key] = schema
	}
	for _, f := range fields {
		schema := value(f, f.Type)
		schema["description"] = f.Help
		if f.Default != "" {
			schema["default"] = literal(f.Default, f.Type)
		}
		properties[f.Key] = schema
		if f.Required {
			required = append(required, f.Key)
		}
	}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

func tables(definition, description string) object {
	schema := list(object{"$ref": "#/definitions/" + definition})
	schema["description"] = description
	return schema
}

// list also takes one value in place of a list of one.
func list(element object) object {
	return object{"if": object{"type": "array"}, "then": object{"items": element}, "else": element}
}

func choice(values []string, schema object) object {
	schema["anyOf"] = []object{{"enum": values}, {"type": "string", "pattern": variable}}
	return schema
}

func value(f settings.Field, t settings.Type) object {
	switch t.Kind {
	case settings.Any:
		return object{}
	case settings.Table:
		return table(t.Fields, nil)
	case settings.List:
		return list(value(f, *t.Element))
	case settings.Map:
		element := value(f, *t.Element)
		if t.Element.Kind != settings.Table { // the bare key a.b is a table within the table
			element = object{"anyOf": []object{element, {"type": "object"}}}
		}
		return object{"type": "object", "additionalProperties": element}
	case settings.Secret:
		file := object{"type": "string", "description": "The file that holds the secret. It is read again on reload."}
		schema := table(nil, object{"file": file}, "file")
		schema["type"] = []string{"string", "integer", "boolean", "object"}
		return schema
	case settings.Bool:
		return object{"type": []string{"boolean", "string"}, "pattern": `^(true|false)$|` + variable}
	case settings.Integer, settings.Number:
		schema := object{"type": []string{string(t.Kind), "string"}, "pattern": `^-?[0-9.]+$|` + variable}
		for keyword, bound := range map[string]string{"minimum": f.Min, "maximum": f.Max} {
			if bound != "" {
				schema[keyword] = json.Number(bound)
			}
		}
		return schema
	case settings.Size:
		return object{"type": []string{"string", "integer"}, "pattern": `^[0-9.]+ ?([KMGTkmgt][Ii]?)?[Bb]?$|` + variable}
	case settings.Duration:
		return object{"type": "string", "pattern": `^(0|([0-9.]+ ?(ns|us|µs|ms|s|m|h|d) ?)+)$|` + variable}
	}
	if len(f.Enum) > 0 {
		return choice(f.Enum, object{})
	}
	return object{"type": []string{"string", "integer", "boolean"}}
}

// literal returns the text of a `default` tag as the value that a config would give.
func literal(text string, t settings.Type) any {
	switch t.Kind {
	case settings.Bool:
		return text == "true"
	case settings.Integer, settings.Number:
		return json.Number(text)
	case settings.List:
		var items []any
		for item := range strings.SplitSeq(text, ",") {
			items = append(items, literal(item, *t.Element))
		}
		return items
	}
	return text
}
