package config

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/settings"
)

var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_.]*)(:[^}]*)?\}`)

// expand replaces ${NAME} and ${NAME:default} in every string. It works on parsed values, so a
// variable's text cannot add keys, and it does not look inside what it has put in.
func (l *loader) expand(key string, value any) any {
	switch v := value.(type) {
	case string:
		return l.expandString(key, v)
	case map[string]any:
		for name, member := range v {
			v[name] = l.expand(settings.Join(key, name), member)
		}
	case []map[string]any:
		for i, table := range v {
			l.expand(settings.Join(key, strconv.Itoa(i)), table)
		}
	case []any:
		for i, item := range v {
			v[i] = l.expand(settings.Join(key, strconv.Itoa(i)), item)
		}
	}
	return value
}

func (l *loader) expandString(key, text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		parts := variable.FindStringSubmatch(reference)
		name, fallback := parts[1], parts[2]
		if name == "" {
			return "${"
		}
		if value, set := os.LookupEnv(name); set {
			return value
		}
		if fallback == "" {
			l.fail(place{key: key}, "", "the environment variable %[1]s is not set: set it, give a default "+
				"as ${%[1]s:default}, or write $${ for a literal ${", name)
			l.unexpanded = append(l.unexpanded, key)
		}
		if strings.HasPrefix(fallback, ":-") {
			l.warnings = append(l.warnings, fmt.Sprintf("%s:%d: the default of ${%s} starts with a hyphen, which is kept: "+
				"unlike in a shell, a default is written ${%[3]s:default}", l.path, l.line(key), name))
		}
		return strings.TrimPrefix(fallback, ":")
	})
}

// expanded reports whether every variable in a table had a value.
func (l *loader) expanded(table string) bool {
	return !slices.ContainsFunc(l.unexpanded, func(key string) bool { return strings.HasPrefix(key, table+".") })
}
