// Package input has Logstash's input plugins, each set up on a native input.
package input

import "github.com/pipeline/pipeline/internal/config/logstash/plugin"

// Table returns the plugins.
func Table() plugin.Table[plugin.Input] {
	return plugin.Table[plugin.Input]{
		Plugins: map[string]func(*plugin.Options) plugin.Input{},
		Instead: map[string]string{},
	}
}
