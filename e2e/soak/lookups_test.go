//go:build soak

package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/internal/mmdb/mmdbtest"
)

// cityDatabase replaces the geoip filters' database, which knows half of [richEvent]'s addresses.
func (s *soak) cityDatabase() string {
	path := filepath.Join(s.files, "city.mmdb")
	records := map[string]mmdbtest.Record{}
	for i := range 128 {
		records[fmt.Sprintf("10.0.%d.0/24", i)] = mmdbtest.Place{City: fmt.Sprintf("City %d of round %d", i, s.round)}.Record()
	}
	mmdbtest.Write(s.t, path, "GeoLite2-City", records)
	return path
}

// hostsFile returns a file that names half of those addresses. With it, the dns filter asks no server.
func (s *soak) hostsFile() string {
	path := filepath.Join(s.files, "hosts")
	var text strings.Builder
	for i := range 128 {
		fmt.Fprintf(&text, "10.0.%d.7 host-%[1]d\n", i)
	}
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}
