package cidr

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"net/netip"
	"slices"

	"github.com/pipeline/pipeline/filters/internal/ipaddr"
	"github.com/pipeline/pipeline/internal/edit"
)

// networks are in order, and none holds another.
type networks []netip.Prefix

func newNetworks(all []netip.Prefix) networks {
	slices.SortFunc(all, netip.Prefix.Compare)
	kept := all[:0]
	for _, network := range all {
		if len(kept) == 0 || !holds(kept[len(kept)-1], network) {
			kept = append(kept, network)
		}
	}
	return slices.Clone(kept)
}

// hold reports whether one of the networks holds all of inner.
func (n networks) hold(inner netip.Prefix) bool {
	i, found := slices.BinarySearchFunc(n, inner.Addr(), func(network netip.Prefix, address netip.Addr) int {
		return network.Addr().Compare(address)
	})
	if !found {
		i--
	}
	return i >= 0 && holds(n[i], inner)
}

func holds(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// parseNetwork reads an address alone, or with the length of a prefix or an IPv4 netmask.
func parseNetwork(text []byte) (netip.Prefix, bool) {
	text, mask, masked := bytes.Cut(bytes.TrimSpace(text), []byte("/"))
	address, _ := ipaddr.Parse(text)
	length := address.BitLen()
	if masked {
		length = prefixLength(mask)
	}
	network := netip.PrefixFrom(address, length).Masked()
	return network, network.IsValid()
}

// prefixLength reads "24" or "255.255.255.0". It returns -1 for anything else.
func prefixLength(text []byte) int {
	if n, ok := edit.Integer(text).Int(); ok && len(text) <= len("128") && !bytes.ContainsAny(text, ".+-eE") {
		return int(n)
	}
	mask, _ := ipaddr.Parse(text)
	if !mask.Is4() {
		return -1
	}
	octets := mask.As4()
	hostBits := ^binary.BigEndian.Uint32(octets[:])
	if hostBits&(hostBits+1) != 0 {
		return -1
	}
	return bits.LeadingZeros32(hostBits)
}
