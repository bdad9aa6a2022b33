// Package mmdbtest builds small databases for tests.
package mmdbtest

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"
)

// Record is what a database says about a network.
type Record = mmdbtype.Map

// Dir returns a new folder with a GeoLite2-City.mmdb and a GeoLite2-ASN.mmdb. They know London at
// 81.2.69.0/24, Milton at 216.160.83.0/24, Japan at 2001:218::/32, and AS 1221 at 1.128.0.0/11.
func Dir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	milton := Place{"NA", "US", "United States", "WA", "Washington", "Milton", "America/Los_Angeles", 47.2513, -122.3149}.Record()
	milton["postal"] = Record{"code": mmdbtype.String("98354")}
	milton["location"].(Record)["metro_code"] = mmdbtype.Uint16(819)
	Write(t, filepath.Join(dir, "GeoLite2-City.mmdb"), "GeoLite2-City", map[string]Record{
		"81.2.69.0/24":    Place{"EU", "GB", "United Kingdom", "ENG", "England", "London", "Europe/London", 51.5142, -0.0931}.Record(),
		"216.160.83.0/24": milton,
		"2001:218::/32":   Place{"AS", "JP", "Japan", "", "", "", "Asia/Tokyo", 36, 138}.Record(),
	})
	Write(t, filepath.Join(dir, "GeoLite2-ASN.mmdb"), "GeoLite2-ASN", map[string]Record{
		"1.128.0.0/11": {"autonomous_system_number": mmdbtype.Uint32(1221), "autonomous_system_organization": mmdbtype.String("Telstra Pty Ltd")},
	})
	return dir
}

// Place is the usual contents of a City record.
type Place struct {
	ContinentCode, CountryCode, Country, RegionCode, Region, City, TimeZone string
	Latitude, Longitude                                                     float64
}

// Record spells the place as a database does.
func (p Place) Record() Record {
	named := func(codeKey mmdbtype.String, code, name string) Record {
		return Record{codeKey: mmdbtype.String(code), "names": Record{"en": mmdbtype.String(name), "eo": mmdbtype.String(name + "o")}}
	}
	continents := map[string]string{"AS": "Asia", "EU": "Europe", "NA": "North America"}
	record := Record{
		"continent": named("code", p.ContinentCode, continents[p.ContinentCode]),
		"country":   named("iso_code", p.CountryCode, p.Country),
		"location": Record{
			"latitude":  mmdbtype.Float64(p.Latitude),
			"longitude": mmdbtype.Float64(p.Longitude),
			"time_zone": mmdbtype.String(p.TimeZone),
		},
	}
	if p.City != "" {
		record["city"] = Record{"names": Record{"en": mmdbtype.String(p.City)}}
		record["subdivisions"] = mmdbtype.Slice{named("iso_code", p.RegionCode, p.Region)}
	}
	return record
}

// Build returns a database of a type, with a record for each network.
func Build(databaseType string, records map[string]Record) ([]byte, error) {
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: databaseType, IncludeReservedNetworks: true})
	if err != nil {
		return nil, err
	}
	for text, record := range records {
		_, network, err := net.ParseCIDR(text)
		if err == nil {
			err = tree.Insert(network, record)
		}
		if err != nil {
			return nil, err
		}
	}
	var file bytes.Buffer
	_, err = tree.WriteTo(&file)
	return file.Bytes(), err
}

// Write saves what [Build] returns, and replaces any file at the path as geoipupdate does.
func Write(t testing.TB, path, databaseType string, records map[string]Record) {
	t.Helper()
	data, err := Build(databaseType, records)
	if err == nil {
		err = os.WriteFile(path+".new", data, 0o600)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		t.Fatal(err)
	}
}
