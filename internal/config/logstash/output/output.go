// Package output has Logstash's output plugins, each set up on a native output.
package output

import "github.com/pipeline/pipeline/internal/config/logstash/plugin"

// Table returns the plugins.
func Table() plugin.Table[plugin.Output] {
	return plugin.Table[plugin.Output]{
		Plugins: map[string]func(*plugin.Options) plugin.Output{},
		Instead: map[string]string{},
	}
}
