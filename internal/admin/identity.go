package admin

import (
	"net/netip"
	"net/url"
	"strings"
)

// defaultAddress is where the commands look for a daemon unless they are given --admin.
const defaultAddress = "127.0.0.1:9600"

// identity is how advice refers to this daemon.
type identity struct {
	node string
	// address reaches the admin listener from the same machine.
	address string
}

func newIdentity(node string, listener netip.AddrPort) identity {
	host := listener.Addr().Unmap()
	if host.IsUnspecified() {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return identity{node: node, address: netip.AddrPortFrom(host, listener.Port()).String()}
}

// command returns a command for this daemon, in backquotes and ready to paste into a shell.
func (id identity) command(words ...string) string {
	return "`pipeline " + strings.Join(words, " ") + id.adminFlag() + "`"
}

func (id identity) adminFlag() string {
	switch {
	case id.address == defaultAddress:
		return ""
	case strings.Contains(id.address, "["): // which a shell would take for a glob
		return " --admin '" + id.address + "'"
	}
	return " --admin " + id.address
}

// filterLink returns the address at which the status page opens a filter.
func (id identity) filterLink(pipeline, filter string) string {
	return "http://" + id.address + "/#pipeline=" + url.QueryEscape(pipeline) + "&filter=" + url.QueryEscape(filter)
}
