package plugin

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
)

// Context is what the plugins of one pipeline share.
type Context struct {
	// Pipeline is the pipeline's name.
	Pipeline string
	// Dir is the absolute folder that relative paths start from.
	Dir string
	// DataDir is Logstash's path.data, if that is set.
	DataDir string
	// ECS is the mode of plugins that do not set ecs_compatibility: false for "disabled".
	ECS bool
	// Assessing says that the config is only being assessed, perhaps on another machine. A missing file
	// or an unset variable is then a note.
	Assessing bool
	// Trying says that only the filters run, on events that the user gives.
	Trying bool
	// MaxEventSize is the size in bytes past which an input cuts an event, unless an option says otherwise.
	MaxEventSize int64
	// Catalog has the native components.
	Catalog config.Catalog
	// Errors keep the config from running. Notes are about what is ignored.
	Errors, Notes []config.Diagnostic
}

// Fail records an error.
func (c *Context) Fail(at config.Position, format string, args ...any) {
	c.Errors = append(c.Errors, config.Diagnostic{Position: at, Message: fmt.Sprintf(format, args...)})
}

// Note records a note.
func (c *Context) Note(at config.Position, format string, args ...any) {
	c.Notes = append(c.Notes, config.Diagnostic{Position: at, Message: fmt.Sprintf(format, args...)})
}

// Absent records that a file or a variable is not on this machine.
func (c *Context) Absent(at config.Position, format string, args ...any) {
	if c.Assessing {
		c.Note(at, format, args...)
	} else {
		c.Fail(at, format, args...)
	}
}

var variable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{([a-zA-Z_.][a-zA-Z0-9_.]*)(:[^}]*)?\}`)
})

// HasVariable reports whether text has a ${VAR} in it.
func HasVariable(text string) bool {
	return strings.Contains(text, "${") && variable().MatchString(text)
}

// Expand replaces ${VAR} and ${VAR:default} in a value's strings, but not in its keys. It reports false
// if a variable is not set.
func (c *Context) Expand(v syntax.Value) (_ syntax.Value, ok bool) {
	ok = true
	expand := func(inner *syntax.Value) {
		expanded, resolved := c.Expand(*inner)
		*inner = expanded
		ok = ok && resolved
	}
	switch v.Kind {
	case syntax.String:
		// Logstash expands twice, so a variable may hold a reference to another.
		v.Text, ok = c.ExpandText(v.Position, v.Text)
		if ok {
			v.Text, ok = c.ExpandText(v.Position, v.Text)
		}
	case syntax.List:
		v.Items = slices.Clone(v.Items)
		for i := range v.Items {
			expand(&v.Items[i])
		}
	case syntax.Hash:
		v.Entries = slices.Clone(v.Entries)
		for i := range v.Entries {
			expand(&v.Entries[i].Value)
		}
	}
	return v, ok
}

// ExpandText replaces the variables in text, once.
func (c *Context) ExpandText(at config.Position, text string) (_ string, ok bool) {
	if !strings.Contains(text, "${") {
		return text, true
	}
	ok = true
	text = variable().ReplaceAllStringFunc(text, func(reference string) string {
		name, fallback, hasFallback := strings.Cut(reference[2:len(reference)-1], ":")
		if value, set := os.LookupEnv(name); set {
			return value
		}
		if hasFallback {
			return fallback
		}
		ok = false
		c.Absent(at, "the variable %s is not set: set it in the environment, or write ${%[1]s:default}", name)
		return reference
	})
	return text, ok
}
