package toml

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// adviser says what to do about an unknown key or type in one kind of table.
type adviser struct {
	kind    string // as in section
	catalog config.Catalog
}

// advise replaces the advice on an unknown key if it knows better than a list of names.
func (a adviser) advise(u *settings.UnknownKey) {
	if advice := keyAdvice[a.kind][u.Name]; advice != "" && u.Table == "" {
		u.Advice = advice
		u.Meant = ""
		return
	}
	own := slices.Concat(u.Fields, commonFields(a.kind))
	for _, key := range otherKeys[strings.ToLower(u.Name)] {
		if slices.Contains(u.Known, key) || hasKey(own, settings.Join(u.Table, key)) {
			u.Advice = fmt.Sprintf("use %q instead", key)
			if key == "listen" || key == "address" {
				u.Advice += `, with the host and the port together, such as "127.0.0.1:5000"`
			}
			u.Meant, _, _ = strings.Cut(key, ".")
			return
		}
	}
	if key := dottedKey(own, u.Table, u.Name); key != "" {
		u.Advice = fmt.Sprintf("use %q instead", key)
		u.Meant, _, _ = strings.Cut(key, ".")
		return
	}
	if u.Meant != "" { // a misspelling
		return
	}
	if secret := secretFromFile(own, u.Table, u.Name); secret != "" {
		u.Advice = fmt.Sprintf(`to read a secret from a file, write %s = { file = "PATH" }`, secret)
		u.Meant, _, _ = strings.Cut(secret, ".")
		return
	}
	if u.Table != "" && (hasKey(own, u.Name) || u.Name == "when" || u.Name == "type") {
		u.Advice = fmt.Sprintf("it belongs outside %q: move it above that table's heading", u.Table)
	} else if keys := findKeys(own, u.Name); len(keys) > 0 {
		u.Advice = "it belongs in another table: write " + strings.Join(keys, " or ")
		u.Meant, _, _ = strings.Cut(keys[0], ".")
	} else if place := a.outerPlace(u.Name); place != "" {
		u.Advice = "it belongs " + place
	} else if owners := a.owners(u.Name); owners != "" {
		if strings.HasPrefix(u.Advice, "choose from") { // a short list is worth keeping
			u.Advice += ". It is a key of " + owners
		} else {
			u.Advice = "it is a key of " + owners
		}
	}
}

// dottedKey returns the key that a name spells with another separator, as memory_limit does, or "".
func dottedKey(fields []settings.Field, table, name string) string {
	name = strings.ReplaceAll(strings.ToLower(name), "-", "_")
	for i, c := range name {
		if c != '_' {
			continue
		}
		key := name[:i] + "." + name[i+1:]
		if hasKey(fields, settings.Join(table, key)) {
			return key
		}
	}
	return ""
}

// secretFromFile returns the secret that a name such as password_file is about, or "".
func secretFromFile(fields []settings.Field, table, name string) string {
	secret, isFile := strings.CutSuffix(name, "_file")
	if !isFile || !secretKey.MatchString(secret) {
		return ""
	}
	if hasKey(fields, settings.Join(table, secret)) {
		return secret
	}
	if keys := findKeys(fields, secret); table == "" && len(keys) > 0 {
		return keys[0]
	}
	return ""
}

// outerPlace returns where a key of a pipeline or of the top level goes, if the name is one.
func (a adviser) outerPlace(name string) string {
	top := settings.FieldsOf[config.Settings]()
	pipeline := slices.Concat(settings.FieldsOf[config.PipelineSettings](), settings.FieldsOf[LogstashSettings]())
	switch {
	case slices.Contains([]string{"input", "filter", "output", "test"}, name):
		return fmt.Sprintf("to a pipeline: write the heading as [[pipeline.%s]], below a [[pipeline]]", name)
	case name == "include" || hasKey(top, name):
		return "at the top level: move it above the first heading of the file"
	case hasKey(pipeline, name):
		return "to a pipeline: move it directly below [[pipeline]]"
	}
	// Only these are distinct enough: listen, token and format are keys of components too.
	if slices.Contains([]string{"limit", "high_watermark", "low_watermark", "pprof"}, name) {
		table, _, _ := strings.Cut(findKeys(top, name)[0], ".")
		return fmt.Sprintf("under the heading [%s]", table)
	}
	return ""
}

// owners names the components that take a key.
func (a adviser) owners(name string) string {
	if name == "when" || name == "else" {
		return "filters and outputs"
	}
	for _, kind := range []string{"input", "output"} {
		if hasKey(commonFields(kind), name) {
			return kind + "s"
		}
	}
	var owners []string
	kinds := map[string][]string{
		"input":  typesWith(a.catalog.Inputs, name),
		"filter": typesWith(a.catalog.Filters, name),
		"output": typesWith(a.catalog.Outputs, name),
	}
	const few = 3
	for _, kind := range []string{"input", "filter", "output"} {
		switch types := kinds[kind]; {
		case len(types) > few && kind == a.kind:
			owners = append(owners, "other "+kind+"s")
		case len(types) > few:
			owners = append(owners, kind+"s")
		case len(types) > 0:
			owners = append(owners, "the "+strings.Join(types, " or ")+" "+kind)
		}
	}
	return strings.Join(owners, " and of ")
}

// typeAdvice returns what to say if no component of the adviser's kind has a type, or "".
func (a adviser) typeAdvice(name string) string {
	name = strings.ToLower(name)
	if instead := otherTypes[a.kind][name]; instead != "" {
		return "use " + instead
	}
	var kinds []string
	if hasType(a.catalog.Inputs, name) {
		kinds = append(kinds, "[[pipeline.input]]")
	}
	if hasType(a.catalog.Filters, name) {
		kinds = append(kinds, "[[pipeline.filter]]")
	}
	if hasType(a.catalog.Outputs, name) {
		kinds = append(kinds, "[[pipeline.output]]")
	}
	if len(kinds) == 0 {
		return ""
	}
	return "that is a type of " + strings.Join(kinds, " and of ")
}

func hasType[C any](specs []sdk.Spec[C], name string) bool {
	return slices.ContainsFunc(specs, func(spec sdk.Spec[C]) bool {
		return spec.Name == name || slices.Contains(spec.Aliases, name)
	})
}

func typesWith[C any](specs []sdk.Spec[C], key string) []string {
	var names []string
	for _, spec := range specs {
		if hasKey(settings.Describe(spec.Settings()), key) {
			names = append(names, spec.Name)
		}
	}
	return names
}

// commonFields returns the keys that every component of a kind takes.
func commonFields(kind string) []settings.Field {
	switch kind {
	case "input":
		return settings.FieldsOf[config.InputSettings]()
	case "filter":
		return settings.FieldsOf[config.FilterSettings]()
	case "output":
		return settings.FieldsOf[config.OutputSettings]()
	}
	return nil
}

// hasKey reports whether fields have a key, which may be dotted.
func hasKey(fields []settings.Field, key string) bool {
	name, rest, nested := strings.Cut(key, ".")
	return slices.ContainsFunc(fields, func(f settings.Field) bool {
		return f.Key == name && (!nested || hasKey(f.Type.Fields, rest))
	})
}

// findKeys returns the dotted keys, within tables at any depth, that end in a name.
func findKeys(fields []settings.Field, name string) []string {
	var keys []string
	for _, f := range fields {
		if hasKey(f.Type.Fields, name) {
			keys = append(keys, settings.Join(f.Key, name))
		}
		for _, key := range findKeys(f.Type.Fields, name) {
			keys = append(keys, settings.Join(f.Key, key))
		}
	}
	return keys
}
