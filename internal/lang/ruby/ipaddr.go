package ruby

import (
	"math/big"
	"math/bits"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// address is an IPAddr: a network, whose host bits are zero. It never changes.
type address struct{ netip.Prefix }

func (*address) className() string { return "IPAddr" }

// Those of Linux, which Logstash's scripts are written for.
const (
	familyIPv4 = 2
	familyIPv6 = 10
)

func (m *machine) newAddress(ip netip.Addr, length int) *address {
	prefix, err := ip.Prefix(length)
	if err != nil {
		m.raise("IPAddr::InvalidPrefixError", "invalid length: %s/%d", ip, length)
	}
	m.charge(objectSize)
	return &address{prefix}
}

func (m *machine) parseAddress(text string) *address {
	m.scanRunes(len(text))
	host, mask, masked := strings.Cut(text, "/")
	ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]"))
	if err != nil {
		m.raise("IPAddr::InvalidAddressError", "invalid address: %s", text)
	}
	if !masked {
		return m.newAddress(ip, ip.BitLen())
	}
	return m.newAddress(ip, m.prefixLength(mask))
}

// prefixLength reads 24 or 255.255.255.0.
func (m *machine) prefixLength(mask string) int {
	if length, err := strconv.ParseUint(mask, 10, 8); err == nil {
		return int(length)
	}
	ip, _ := netip.ParseAddr(mask)
	length, total := net.IPMask(ip.AsSlice()).Size()
	if total == 0 {
		m.raise("IPAddr::InvalidPrefixError", "invalid netmask %s", mask)
	}
	return length
}

func (m *machine) addressOfNumber(v value, length int) *address {
	n := m.big(v)
	if n.Sign() < 0 || n.BitLen() > length {
		m.raise("IPAddr::InvalidAddressError", "invalid address: %s", n)
	}
	ip, _ := netip.AddrFromSlice(n.FillBytes(make([]byte, length/8)))
	return m.newAddress(ip, length)
}

// like converts an argument, and takes a number to be of the same family.
func (a *address) like(m *machine, v value) *address {
	switch v := v.(type) {
	case *address:
		return v
	case *str:
		return m.parseAddress(v.s)
	}
	return m.addressOfNumber(v, a.Addr().BitLen())
}

func (a *address) number(m *machine) value {
	return m.integer(new(big.Int).SetBytes(a.Addr().AsSlice()))
}

func (a *address) last(m *machine) *address {
	size := m.shift(1, a.Addr().BitLen()-a.Bits())
	return a.like(m, m.arithmetic('+', a.number(m), m.arithmetic('-', size, 1)))
}

func (a *address) netmask() string {
	ip, _ := netip.AddrFromSlice(net.CIDRMask(a.Bits(), a.Addr().BitLen()))
	return ip.StringExpanded()
}

func (a *address) reverse() string {
	labels, zone := strings.Split(a.Addr().String(), "."), ".in-addr.arpa"
	if a.Addr().Is6() {
		labels, zone = strings.Split(strings.ReplaceAll(a.Addr().StringExpanded(), ":", ""), ""), ".ip6.arpa"
	}
	slices.Reverse(labels)
	return strings.Join(labels, ".") + zone
}

func addressTest(test func(netip.Addr) bool) func(*machine, *address, call) value {
	return func(_ *machine, a *address, _ call) value { return test(a.Addr()) }
}

// unmappedTest is false for an IPv4 address that is written as an IPv6 one, as in Ruby 3.1.
func unmappedTest(test func(netip.Addr) bool) func(*machine, *address, call) value {
	return addressTest(func(ip netip.Addr) bool { return test(ip) && !ip.Is4In6() })
}

func addressOperator(name string) def[*address] {
	return def[*address]{name, 1, 1, reads, func(m *machine, a *address, c call) value {
		return a.like(m, m.send(a.number(m), name, a.like(m, c.args[0]).number(m)))
	}}
}

func (l *library) addIPAddr() {
	l.functions("IPAddr", []def[value]{
		{"new", 1, 2, reads, func(m *machine, _ value, c call) value {
			switch s, isText := c.args[0].(*str); {
			case isText:
				return m.parseAddress(s.s)
			case c.arg(1) == familyIPv4:
				return m.addressOfNumber(c.args[0], 32)
			case c.arg(1) != familyIPv6:
				m.raise("IPAddr::AddressFamilyError", "address family must be specified")
			}
			return m.addressOfNumber(c.args[0], 128)
		}},
		{"new_ntoh", 1, 1, reads, func(m *machine, _ value, c call) value { return m.addressOfBytes(m.text(c.args[0])) }},
		{"ntop", 1, 1, reads, func(m *machine, _ value, c call) value { return m.send(m.addressOfBytes(m.text(c.args[0])), "to_s") }},
	})
	define(l, l.classes["IPAddr"], []def[*address]{
		{"to_s", 0, 0, reads, func(m *machine, a *address, _ call) value { return m.str(a.Addr().String()) }},
		{"to_string", 0, 0, reads, func(m *machine, a *address, _ call) value { return m.str(a.Addr().StringExpanded()) }},
		{"inspect", 0, 0, reads, func(m *machine, a *address, _ call) value {
			version := strconv.Itoa(bits.Len(uint(a.Addr().BitLen())) - 2)
			return m.str("#<IPAddr: IPv" + version + ":" + a.Addr().StringExpanded() + "/" + a.netmask() + ">")
		}},
		{"to_i", 0, 0, reads, func(m *machine, a *address, _ call) value { return a.number(m) }},
		{"hton", 0, 0, reads, func(m *machine, a *address, _ call) value { return m.binary(a.Addr().AsSlice()) }},
		{"prefix", 0, 0, reads, func(_ *machine, a *address, _ call) value { return a.Bits() }},
		{"netmask", 0, 0, reads, func(m *machine, a *address, _ call) value { return m.str(a.netmask()) }},
		{"reverse", 0, 0, reads, func(m *machine, a *address, _ call) value { return m.str(a.reverse()) }},
		{"family", 0, 0, reads, func(_ *machine, a *address, _ call) value {
			if a.Addr().Is4() {
				return familyIPv4
			}
			return familyIPv6
		}},
		{"ipv4?", 0, 0, reads, addressTest(netip.Addr.Is4)},
		{"ipv6?", 0, 0, reads, addressTest(netip.Addr.Is6)},
		{"ipv4_mapped?", 0, 0, reads, addressTest(netip.Addr.Is4In6)},
		{"private?", 0, 0, reads, unmappedTest(netip.Addr.IsPrivate)},
		{"loopback?", 0, 0, reads, unmappedTest(netip.Addr.IsLoopback)},
		{"link_local?", 0, 0, reads, unmappedTest(netip.Addr.IsLinkLocalUnicast)},
		{"native", 0, 0, reads, func(m *machine, a *address, _ call) value {
			if a.Addr().Is4In6() {
				return m.newAddress(a.Addr().Unmap(), 32)
			}
			return a
		}},
		{"ipv4_mapped", 0, 0, reads, func(m *machine, a *address, _ call) value {
			return m.newAddress(netip.AddrFrom16(a.Addr().As16()), 128)
		}},
		{"mask", 1, 1, reads, func(m *machine, a *address, c call) value {
			return m.newAddress(a.Addr(), m.prefixLength(m.toS(c.args[0])))
		}},
		{"include? ===", 1, 1, reads, func(m *machine, a *address, c call) value {
			other := a.like(m, c.args[0])
			return other.Bits() >= a.Bits() && a.Contains(other.Addr())
		}},
		{"<=>", 1, 1, reads, func(m *machine, a *address, c call) value {
			other, failed := m.rescued(func() value { return a.like(m, c.args[0]) })
			if failed || other.(*address).Addr().Is4() != a.Addr().Is4() {
				return nil
			}
			return a.Addr().Compare(other.(*address).Addr())
		}},
		{"succ", 0, 0, reads, func(m *machine, a *address, _ call) value { return a.like(m, m.arithmetic('+', a.number(m), 1)) }},
		{"to_range", 0, 0, reads, func(m *machine, a *address, _ call) value { return m.newSpan(a.like(m, a.number(m)), a.last(m), false) }},
		addressOperator("&"),
		addressOperator("|"),
	})
}

func (m *machine) addressOfBytes(data string) *address {
	ip, ok := netip.AddrFromSlice(bytesOf(data))
	if !ok {
		m.raise("IPAddr::AddressFamilyError", "unsupported address family")
	}
	return m.newAddress(ip, ip.BitLen())
}
