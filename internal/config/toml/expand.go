package toml

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/settings"
)

var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_.]*)(:[^}]*)?\}`)

// expand replaces ${NAME} and ${NAME:default} in every string. It works on parsed values, so a
// variable's text cannot add keys, and it does not look inside what it has put in.
func (r *reader) expand(key string, value any) any {
	switch v := value.(type) {
	case string:
		r.warnOfSlips(key, v)
		return r.expandString(key, v)
	case map[string]any:
		r.warnOfHeaderTable(key, v)
		for name, member := range v {
			v[name] = r.expand(settings.Join(key, name), member)
		}
	case []map[string]any:
		for i, table := range v {
			r.expand(settings.Join(key, strconv.Itoa(i)), table)
		}
	case []any:
		for i, item := range v {
			v[i] = r.expand(settings.Join(key, strconv.Itoa(i)), item)
		}
	}
	return value
}

func (r *reader) expandString(key, text string) string {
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
			message := fmt.Sprintf("the environment variable %[1]s is not set: set it, give a default "+
				"as ${%[1]s:default}, or write $${ for a literal ${", name)
			r.tree.Errors = append(r.tree.Errors, config.Diagnostic{Position: r.position(key), Message: message})
			r.unresolved = append(r.unresolved, key)
		}
		r.warnOfDefault(key, name, fallback)
		return strings.TrimPrefix(fallback, ":")
	})
}
