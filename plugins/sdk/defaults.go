package sdk

// Defaulter is a component that knows its [Spec.Defaults] and [Spec.Fixed] only once it is built, as
// one that stands for a plugin does. They are laid over those of its spec, and apply to the keys that
// every component of its kind takes.
type Defaulter interface {
	Defaults() (defaults map[string]string, fixed []string)
}
