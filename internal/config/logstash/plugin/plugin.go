// Package plugin is how a Logstash plugin is declared. A plugin is a function that reads its [Options]
// and returns an input.Input, a [Filter] or an [Output]. Packages input, filter and output each have a
// table of them.
//
// The function only reads options. It opens no file and compiles nothing: that is for Build, or for
// the native component, which are skipped if an option is at fault or a file is missing.
package plugin

import (
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Native is a component of the catalog, set up to do a plugin's work.
type Native struct {
	// Type is its name in a TOML config.
	Type string
	// Name, if set, names a plugin without an id better than its type does.
	Name string
	// Settings are its keys, as a TOML table would give them. Those of a nested table are a map.
	Settings map[string]any
	// Options names the option behind a key, such as "ssl_key" for "tls.key", where they differ. Errors
	// in the key then point at that option.
	Options map[string]string
	// Adjust, if set, gets a pointer to the decoded settings before the component is built. It is for what
	// TOML has no key for. The settings' type is out of reach, so assert an interface.
	Adjust func(settings any)
}

// Filter is either a Native filter or a Build function.
//
// The settings of a Native filter must embed edit.SuccessSettings. Where it applies those, it applies
// the plugin's add_field, remove_field, add_tag and remove_tag.
type Filter struct {
	Native
	// Build is as in sdk.NewSpec, and names options with sdk.Invalid. An error that is a
	// config.Diagnostic keeps its own position. The filter applies success to each event that it succeeds on.
	Build func(success *Success) (sdk.Filter, error)
	// Blocking and Network go with Build, and are as in sdk.Spec.
	Blocking, Network bool
}

// Output is a Native output.
type Output struct {
	Native
	// More are further outputs that get the same events.
	More []Native
}

// Table has the plugins of one kind.
type Table[C any] struct {
	Plugins map[string]func(*Options) C
	// Instead says what to use in place of a plugin that is not supported.
	Instead map[string]string
}
