package logstash

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

// names are those that a pipeline's inputs, or its outputs, have taken, in lower case.
type names map[string]bool

// add names a plugin by its id or else its type, with a number from the second of that name on.
func (n names) add(o *plugin.Options, native plugin.Native) string {
	base := plugin.SafeName(o.String("id", cmp.Or(native.Name, o.Name)))
	name := base
	for i := 2; n[strings.ToLower(name)]; i++ {
		name = base + "-" + strconv.Itoa(i)
	}
	n[strings.ToLower(name)] = true
	return name
}
