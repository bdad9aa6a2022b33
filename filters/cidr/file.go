package cidr

import (
	"bytes"
	"fmt"
	"net/netip"

	"github.com/pipeline/pipeline/filters/internal/sharedfile"
	"github.com/pipeline/pipeline/internal/edit"
)

var files sharedfile.Registry[networks]

// openFile reads a list of networks. Logstash passes over an entry that is none, as a lenient reader does.
func openFile(path, separator string, lenient bool) (*sharedfile.File[networks], error) {
	return files.Open(path, fmt.Sprint(lenient, separator), func(path string) (*networks, error) {
		text, err := edit.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var all []netip.Prefix
		number := 0
		for line := range bytes.Lines(text) {
			number++
			if separator != "#" {
				line, _, _ = bytes.Cut(line, []byte("#"))
			}
			for entry := range bytes.SplitSeq(line, []byte(separator)) {
				entry = bytes.TrimSpace(entry)
				network, ok := parseNetwork(entry)
				if ok {
					all = append(all, network)
				} else if len(entry) > 0 && !lenient {
					return nil, fmt.Errorf("%s:%d: %w", path, number, notANetwork(entry))
				}
			}
		}
		return new(newNetworks(all)), nil
	})
}

func notANetwork(text []byte) error {
	return fmt.Errorf("%.100q is not a network such as 10.0.0.0/8 or 2001:db8::/32", text)
}
