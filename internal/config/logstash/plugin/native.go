package plugin

import (
	"net"
	"strconv"
	"strings"
)

// NewNative returns a component of the given type, with no settings yet.
func NewNative(typeName string) Native {
	return Native{Type: typeName, Settings: map[string]any{}, Options: map[string]string{}}
}

// Set gives a key, such as "tls.cert", the value that an option stands for. An empty string leaves the
// key at its default.
func (n *Native) Set(key, option string, value any) {
	n.Options[key] = option
	if value == "" {
		return
	}
	table := n.Settings
	if name, inner, nested := strings.Cut(key, "."); nested {
		table = n.Table(name)
		key = inner
	}
	table[key] = value
}

// Table returns the table of that name within the settings, and makes it if need be.
func (n *Native) Table(name string) map[string]any {
	if n.Settings[name] == nil {
		n.Settings[name] = map[string]any{}
	}
	return n.Settings[name].(map[string]any)
}

// Adjust adds a step to a component's Adjust. T is the interface through which the step reaches the
// settings. It is skipped if a program has put a component of its own in place of the built-in one.
func Adjust[T any](n *Native, step func(T)) {
	earlier := n.Adjust
	n.Adjust = func(settings any) {
		if earlier != nil {
			earlier(settings)
		}
		if typed, ok := settings.(T); ok {
			step(typed)
		}
	}
}

// Address reads the options host and port as host:port. A port of 0 makes that option required.
func (o *Options) Address(host string, port int) string {
	if port == 0 {
		o.Require("port")
	}
	host = strings.Trim(o.String("host", host), "[]")
	return net.JoinHostPort(host, strconv.Itoa(o.Int("port", port)))
}

// SafeName makes an id fit to be a file's name.
func SafeName(id string) string {
	const longest = 120
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, id)
	if name == "" || name[0] == '-' || name[0] == '.' {
		name = "_" + name
	}
	return name[:min(len(name), longest)]
}
