// Package ipaddr reads IP addresses from events' text, without allocating.
package ipaddr

import (
	"net/netip"
	"unsafe"
)

// Parse reads an address. One of IPv6 may be in brackets, and loses its zone.
func Parse(text []byte) (netip.Addr, bool) {
	const longest = 64
	if len(text) < len("::") || len(text) > longest {
		return netip.Addr{}, false
	}
	if text[0] == '[' && text[len(text)-1] == ']' {
		text = text[1 : len(text)-1]
	}
	// Only the error would keep the string.
	address, err := netip.ParseAddr(unsafe.String(unsafe.SliceData(text), len(text)))
	return address.WithZone(""), err == nil
}
