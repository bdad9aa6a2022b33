package filter

import "github.com/pipeline/pipeline/internal/config/logstash/plugin"

// splitFilter is the native filter with its limits at their widest, since Logstash has none.
func splitFilter(o *plugin.Options) plugin.Filter {
	source := o.Field("field", "message")
	settings := map[string]any{
		"field":      source.String(),
		"terminator": o.String("terminator", "\n"),
		"max_size":   "256MiB",
		"max_growth": int64(1_000_000),
	}
	if target := o.Field("target", ""); !target.IsZero() {
		settings["target"] = target.String()
	}
	return plugin.Filter{Native: plugin.Native{Type: "split", Settings: settings}}
}
