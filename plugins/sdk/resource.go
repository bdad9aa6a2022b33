package sdk

// Resource is something that only one component can have at a time. A config that asks for one twice
// is refused, and a reload closes the old holder before it opens the new one. A component
// declares its resources in its settings: see [Spec.Resources].
type Resource struct {
	// Kind says what Name means.
	Kind ResourceKind
	// Name is a listener's host:port, or the name of anything else, such as "stdin" or a file's path.
	Name string
	// Key is the setting that asks for it, if there is one. Errors point at that.
	Key string
}

// ResourceKind says what a [Resource]'s name means.
type ResourceKind int

// The kinds of resource.
const (
	// Exclusive is anything but a listener, such as standard input or a file.
	Exclusive ResourceKind = iota
	// TCPListener is a TCP address to listen on.
	TCPListener
	// UDPListener is a UDP address to listen on.
	UDPListener
)
