package config

import (
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"strings"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// claimKey is the same for resources that may conflict: listeners on one port, or anything else of
// one name.
type claimKey struct {
	kind sdk.ResourceKind
	name string
}

// claim is a resource, and who has asked for it.
type claim struct {
	sdk.Resource
	holder place
	host   string // a listener's, from canonicalHost
}

// claim refuses a resource that something else has asked for. A reload would find that out only
// after it had closed the component that holds it.
func (b *builder) claim(at place, resource sdk.Resource) {
	key := claimKey{resource.Kind, resource.Name}
	wanted := claim{Resource: resource, holder: at}
	if isListener(resource) {
		host, port, err := net.SplitHostPort(resource.Name)
		key.name = strings.TrimLeft(port, "0")
		if err != nil || key.name == "" {
			return // the component reports a bad address, and port 0 is any free one
		}
		wanted.host = canonicalHost(host)
	}
	for _, held := range b.claims[key] {
		if !overlap(held.host, wanted.host) {
			continue
		}
		holder := held.describe(at.Locate(resource.Key).File)
		switch {
		case !isListener(resource):
			b.fail(at, resource.Key, "%s is taken by %s: only one component can use it", resource.Name, holder)
		case held.Name == resource.Name:
			b.fail(at, resource.Key, "%s is taken by %s: give each listener a port of its own", resource.Name, holder)
		default:
			b.fail(at, resource.Key, "%s overlaps %s, which is taken by %s: give each listener a port of its own", resource.Name, held.Name, holder)
		}
		return
	}
	b.claims[key] = append(b.claims[key], wanted)
}

// describe names the holder, for a message about the given file.
func (c claim) describe(file string) string {
	position := c.holder.Locate(c.Key)
	switch {
	case c.holder.label == "":
		return c.Key
	case position.File == file:
		return fmt.Sprintf("the %s at line %d", c.holder.label, position.Line)
	}
	return fmt.Sprintf("the %s at %v", c.holder.label, position)
}

func isListener(resource sdk.Resource) bool {
	return resource.Kind == sdk.TCPListener || resource.Kind == sdk.UDPListener
}

// canonicalHost gives every spelling of an address the same text. That of the wildcard is empty:
// Go listens on both IPv4 and IPv6 for 0.0.0.0 as for [::]. Names are not resolved.
func canonicalHost(host string) string {
	address, err := netip.ParseAddr(host)
	switch {
	case err != nil:
		return strings.ToLower(host)
	case address.Unmap().IsUnspecified():
		return ""
	}
	return address.Unmap().String()
}

// overlap reports whether listeners on two hosts can never share a port. Linux refuses a specific
// address beside the wildcard, which other systems allow.
func overlap(a, b string) bool {
	return a == b || runtime.GOOS == "linux" && (a == "" || b == "")
}
