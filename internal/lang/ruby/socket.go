package ruby

import (
	"net/netip"
	"os"
	"slices"
)

// sockaddr packs an address as Linux does. It looks up no name.
func (m *machine) sockaddr(_ value, c call) value {
	ip, err := netip.ParseAddr(m.scanned(c.args[1]))
	if err != nil {
		m.raise("SocketError", "getaddrinfo: scripts cannot look up the name %s", m.text(c.args[1]))
	}
	port := m.int(m.send(c.args[0], "to_i"))
	if ip.Is4() {
		return m.binary(slices.Concat([]byte{familyIPv4, 0, byte(port >> 8), byte(port)}, ip.AsSlice(), make([]byte, 8)))
	}
	return m.binary(slices.Concat([]byte{familyIPv6, 0, byte(port >> 8), byte(port), 0, 0, 0, 0}, ip.AsSlice(), make([]byte, 4)))
}

// addSocket has the helpers of Socket and Resolv that need no network.
func (l *library) addSocket() {
	l.setConstant("Socket::AF_INET", familyIPv4)
	l.setConstant("Socket::AF_INET6", familyIPv6)
	l.functions("Socket", []def[value]{
		{"sockaddr_in pack_sockaddr_in", 2, 2, reads, (*machine).sockaddr},
		{"gethostname", 0, 0, reads, func(m *machine, _ value, _ call) value {
			m.step(systemCallSteps)
			name, _ := os.Hostname()
			return m.str(name)
		}},
	})
	const octet = `(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	const groups, quad = `\h{1,4}(?::\h{1,4})*`, `\d+\.\d+\.\d+\.\d+`
	const ipv6 = `(?:\h{1,4}:){7}\h{1,4}|(?:\h{1,4}:){6}` + quad + `|(?:` + groups + `)?::(?:` + groups + `|(?:\h{1,4}:)*` + quad + `)?`
	for name, source := range map[string]string{
		"Resolv::IPv4::Regex": `\A` + octet + `\.` + octet + `\.` + octet + `\.` + octet + `\z`,
		"Resolv::IPv6::Regex": `\A(?:` + ipv6 + `)(?:%[-\w.~]+)?\z`,
	} {
		re, err := compileRegexp(source, 0)
		if err != nil {
			panic(err)
		}
		l.setConstant(name, re)
	}
}
