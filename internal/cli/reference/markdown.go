package reference

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/settings"
)

const introduction = `# Config reference

<!-- Written by "make generate" from the settings structs. Change their help tags, not this page. -->

Every key of ~pipelines.toml~. ~pipeline check~ reports what is wrong with a config, and ~pipeline schema~ prints
these keys as a JSON Schema for an editor.

| Type | Written as |
| --- | --- |
| size | ~"512KiB"~, ~"64MiB"~ or a number of bytes. Units are binary in any spelling: ~64MB~ is ~64MiB~. |
| duration | ~"250ms"~, ~"5s"~, ~"2h"~ or ~"7d"~. |
| path | A string. A relative one starts from the config file's folder. |
| secret | A string, or ~{ file = "/run/secrets/name" }~ to read it from a file at start and on each reload. It never appears in logs, errors or the admin API. |
| list | ~["a", "b"]~, or one value for a list of one. |

In any string, ~${NAME}~ and ~${NAME:default}~ come from the environment, and ~$${~ is a literal ~${~. A number or a
boolean may be quoted, so that it can come from there too.

`

// Markdown returns the reference page of the manual.
func Markdown(catalog config.Catalog) string {
	var p page
	p.WriteString(strings.ReplaceAll(introduction, "~", "`"))
	all := kinds(catalog)
	p.contents(all)
	p.printf("\n## Top level\n")
	p.keys(rows("", topLevelFields()))
	p.printf("\n## Pipelines\n\nEach `[[pipeline]]` has at least one input and one output, or names a Logstash config that has them.\n")
	p.keys(rows("", pipelineFields()))
	for _, k := range all {
		p.printf("\n## %s\n\nEvery `[[pipeline.%s]]` has a `type`, that type's keys, and these.\n", k.title(), k.name)
		p.keys(rows("", k.common))
		for _, c := range k.types {
			p.component(k, c)
		}
		if k.name == "filter" {
			p.printf("\n### `%s` filter\n\n%s Its `type` may be left out.\n", config.GroupType, groupSummary)
			p.keys([]row{{"then", "list of filters", "required", thenHelp}, {"else", "list of filters", "", elseHelp}})
		}
	}
	p.printf("\n## Tests\n\n`pipeline test` runs each `[[pipeline.test]]` through the pipeline's filters and conditions.\n")
	p.keys(rows("", settings.FieldsOf[config.TestSettings]()))
	return p.String()
}

type page struct{ strings.Builder }

func (p *page) printf(format string, args ...any) { _, _ = fmt.Fprintf(p, format, args...) }

func (k kind) title() string { return strings.ToUpper(k.name[:1]) + k.name[1:] + "s" }

func (p *page) contents(all []kind) {
	p.printf("- [Top level](#top-level)\n- [Pipelines](#pipelines)\n")
	for _, k := range all {
		var links []string
		for _, c := range k.types {
			links = append(links, fmt.Sprintf("[%[1]s](#%[1]s-%s)", c.names[0], k.name))
		}
		if k.name == "filter" {
			links = append(links, fmt.Sprintf("[%[1]s](#%[1]s-filter)", config.GroupType))
		}
		p.printf("- [%s](#%ss): %s\n", k.title(), k.name, strings.Join(links, ", "))
	}
	p.printf("- [Tests](#tests)\n")
}

func (p *page) component(k kind, c component) {
	p.printf("\n### `%s` %s\n\n%s\n", c.names[0], k.name, plain(c.summary))
	if aliases := c.names[1:]; len(aliases) > 0 {
		p.printf("\nAlso named %s.\n", codes(aliases, " and "))
	}
	p.keys(rows("", c.own))
	var changed []string
	usual := rows("", k.common)
	for i, r := range rows("", c.common) {
		if r.fallback != usual[i].fallback {
			changed = append(changed, r.key+" = "+strings.Trim(r.fallback, "`"))
		}
	}
	if len(changed) > 0 {
		p.printf("\nIts own defaults: %s.\n", codes(changed, ", "))
	}
	if len(c.fixed) > 0 {
		p.printf("\n%s cannot be changed.\n", codes(c.fixed, " and "))
	}
}

type row struct{ key, kind, fallback, help string }

func (p *page) keys(rows []row) {
	if len(rows) > 0 {
		p.printf("\n| Key | Type | Default | Meaning |\n| --- | --- | --- | --- |\n")
	}
	cell := strings.NewReplacer("|", `\|`, "\n", " ").Replace
	for _, r := range rows {
		p.printf("| `%s` | %s | %s | %s |\n", r.key, cell(r.kind), cell(r.fallback), cell(plain(r.help)))
	}
}

// rows flattens tables into dotted keys.
func rows(prefix string, fields []settings.Field) []row {
	var all []row
	for _, f := range fields {
		r := row{key: settings.Join(prefix, f.Key), kind: typeName(f, f.Type), help: f.Help}
		if f.Required {
			r.fallback = "required"
		} else if f.Default != "" {
			text, _ := json.Marshal(literal(f.Default, f.Type)) // a bad number would fail every config
			r.fallback = "`" + string(text) + "`"
		}
		all = append(all, r)
		inner, key := f.Type, r.key
		for ; inner.Element != nil; inner = *inner.Element {
			key += map[settings.Kind]string{settings.List: "[]", settings.Map: ".*"}[inner.Kind]
		}
		all = append(all, rows(key, inner.Fields)...)
	}
	return all
}

func typeName(f settings.Field, t settings.Type) string {
	switch {
	case t.Kind == settings.List:
		return "list of " + typeName(f, *t.Element)
	case t.Kind == settings.Map && t.Element.Kind == settings.Any:
		return "table"
	case t.Kind == settings.Map:
		return "table of " + typeName(f, *t.Element)
	case len(f.Enum) > 0:
		return codes(f.Enum, ", ")
	case f.Min != "" && f.Max != "":
		return fmt.Sprintf("%s, %s to %s", t.Kind, f.Min, f.Max)
	case f.Min != "":
		return fmt.Sprintf("%s, at least %s", t.Kind, f.Min)
	case f.Max != "":
		return fmt.Sprintf("%s, at most %s", t.Kind, f.Max)
	}
	return string(t.Kind)
}

func codes(words []string, separator string) string {
	words = slices.Clone(words)
	for i, word := range words {
		words[i] = "`" + word + "`"
	}
	return strings.Join(words, separator)
}

// plain keeps help text from being read as Markdown, but for what it has in backquotes.
func plain(text string) string {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "[", `\[`, " _", ` \_`, "$", `\$`).Replace
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = escape(parts[i])
	}
	return strings.Join(parts, "`")
}
