package sdk

import "reflect"

// Spec describes a type of [Input], [Filter] or [Output].
type Spec[Component any] struct {
	// Name is the config's `type`.
	Name string
	// Aliases are other names for it.
	Aliases []string
	// Summary is a sentence or two for the reference.
	Summary string
	// Defaults overrides those of the keys that every component of its kind takes, such as
	// "max_in_flight", "batch.linger" or "ack". Values are written as in a `default` tag.
	Defaults map[string]string
	// Fixed lists those of the same keys that must stay at their default.
	Fixed []string
	// Concurrent lets an output's Write be called for several deliveries at once, up to
	// max_in_flight.
	Concurrent bool
	// Blocking says that a filter waits for something other than the CPU, such as a DNS server or
	// another process. It then never runs on a worker that pipelines share.
	Blocking bool
	// Network says that a filter asks other machines. `pipeline try` skips it unless it has --live.
	Network bool

	settings reflect.Type
	build    func(any) (Component, error)
}

// NewSpec describes a component with settings of the struct type S.
//
// build checks the settings and returns a component that holds no resources yet: it is also called
// by `pipeline check`, and on reload, and the result may be dropped unopened. It names a setting at
// fault with [Invalid], and several with errors.Join.
func NewSpec[Component, S any](name, summary string, build func(S) (Component, error)) Spec[Component] {
	return Spec[Component]{
		Name:     name,
		Summary:  summary,
		settings: reflect.TypeFor[S](),
		build:    func(settings any) (Component, error) { return build(settings.(S)) },
	}
}

// Settings returns the type of the component's settings.
func (s Spec[Component]) Settings() reflect.Type { return s.settings }

// Resources returns what a component with these settings needs for itself alone. A spec declares
// them by giving its settings type the method
//
//	Resources() []Resource
func (s Spec[Component]) Resources(settings any) []Resource {
	if declarer, ok := settings.(interface{ Resources() []Resource }); ok {
		return declarer.Resources()
	}
	return nil
}

// Build makes a component from a value of type [Spec.Settings].
func (s Spec[Component]) Build(settings any) (Component, error) { return s.build(settings) }
