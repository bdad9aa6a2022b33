// Package sdk holds the contracts of inputs, filters and outputs. Built-in components and
// out-of-process plugins implement the same ones.
//
// A component is described by a [Spec], built from its settings, opened, used and closed. Retries,
// backoff, batching, dead letters and the common metrics are the engine's work, not a component's.
//
// # Settings
//
// A component's settings are a struct, which drives validation, the reference and the JSON Schema:
//
//	type config struct {
//		Address string        `toml:"address" required:"true" help:"Where to connect, as host:port."`
//		Timeout time.Duration `toml:"timeout" default:"10s" help:"How long to wait."`
//		Mode    string        `toml:"mode" default:"fast" enum:"fast,safe" help:"..."`
//		Retries int           `toml:"retries" default:"3" min:"0" max:"10" help:"..."`
//	}
//
// A field may be a bool, an integer, a float64, a string, a time.Duration, a [Size], a [Secret], a
// [FilePath], an encoding.TextUnmarshaler such as event.Path and event.Template, any, a struct of
// the same kind (embedded to share its keys, or behind a pointer that is nil when the table is
// absent), or a slice, a map from string or a [Table] of these. The default of a list is
// comma-separated.
package sdk
