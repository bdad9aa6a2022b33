package dns

import (
	"net/netip"
	"strings"

	"github.com/pipeline/pipeline/filters/internal/sharedfile"
	"github.com/pipeline/pipeline/internal/edit"
)

// hosts is a file in the format of /etc/hosts. The first line about a name or an address counts.
type hosts struct {
	addresses map[string]netip.Addr
	names     map[netip.Addr]string
	size      int
}

var hostsFiles sharedfile.Registry[hosts]

func readHosts(path string) (*hosts, error) {
	text, err := edit.ReadFile(path)
	if err != nil {
		return nil, err
	}
	h := &hosts{addresses: map[string]netip.Addr{}, names: map[netip.Addr]string{}}
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		address, err := netip.ParseAddr(words[0])
		if err != nil {
			continue
		}
		if h.names[address] == "" {
			h.names[address] = words[1]
		}
		for _, name := range words[1:] {
			name = strings.ToLower(name)
			if !h.addresses[name].IsValid() {
				h.addresses[name] = address
			}
		}
	}
	const entrySize = 96
	h.size = len(text) + entrySize*(len(h.addresses)+len(h.names))
	return h, nil
}
