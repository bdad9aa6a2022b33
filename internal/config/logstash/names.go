package logstash

import (
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

// names are those that a pipeline's inputs, or its outputs, have taken, in lower case.
type names map[string]bool

// add names a plugin by its id or else its type, with a number from the second of that name on.
func (n names) add(o *plugin.Options) string {
	base := safeName(o.String("id", o.Name))
	name := base
	for i := 2; n[strings.ToLower(name)]; i++ {
		name = base + "-" + strconv.Itoa(i)
	}
	n[strings.ToLower(name)] = true
	return name
}

// safeName makes an id fit to be a file's name.
func safeName(id string) string {
	const longest = 120
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, id)
	if name == "" || name[0] == '-' || name[0] == '.' {
		name = "_" + name
	}
	return name[:min(len(name), longest)]
}
