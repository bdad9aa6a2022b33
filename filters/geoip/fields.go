package geoip

import (
	"fmt"
	"slices"
	"strings"
)

// The fields, as indexes of [fieldNames] and as bits of a [selection].
const (
	ip = iota
	network
	cityName
	continentCode
	continentName
	countryCode2
	countryCode3
	countryName
	regionCode
	regionISOCode
	regionName
	postalCode
	dmaCode
	timezone
	location
	latitude
	longitude
	asNumber
	asOrganization
	isp
	organization
	domain
	anonymous
	anonymousVPN
	hostingProvider
	publicProxy
	residentialProxy
	torExitNode
	fieldCount
)

// fieldNames has each field's name in the `fields` setting, and where it goes under ECS and under legacy
// names. Under ECS the latitude and the longitude are parts of the location.
var fieldNames = [fieldCount]struct{ setting, ecs, legacy string }{
	ip:               {"ip", "ip", "ip"},
	network:          {"network", "ip_traits.network", "network"},
	cityName:         {"city_name", "geo.city_name", "city_name"},
	continentCode:    {"continent_code", "geo.continent_code", "continent_code"},
	continentName:    {"continent_name", "geo.continent_name", "continent_name"},
	countryCode2:     {"country_code2", "geo.country_iso_code", "country_code2"},
	countryCode3:     {"country_code3", "", "country_code3"},
	countryName:      {"country_name", "geo.country_name", "country_name"},
	regionCode:       {"region_code", "geo.region_code", "region_code"},
	regionISOCode:    {"region_iso_code", "geo.region_iso_code", "region_iso_code"},
	regionName:       {"region_name", "geo.region_name", "region_name"},
	postalCode:       {"postal_code", "geo.postal_code", "postal_code"},
	dmaCode:          {"dma_code", "mmdb.dma_code", "dma_code"},
	timezone:         {"timezone", "geo.timezone", "timezone"},
	location:         {"location", "geo.location", "location"},
	latitude:         {"latitude", "", "latitude"},
	longitude:        {"longitude", "", "longitude"},
	asNumber:         {"autonomous_system_number", "as.number", "asn"},
	asOrganization:   {"autonomous_system_organization", "as.organization.name", "as_org"},
	isp:              {"isp", "mmdb.isp", "isp"},
	organization:     {"organization", "mmdb.organization", "organization"},
	domain:           {"domain", "domain", "domain"},
	anonymous:        {"anonymous", "ip_traits.anonymous", "anonymous"},
	anonymousVPN:     {"anonymous_vpn", "ip_traits.anonymous_vpn", "anonymous_vpn"},
	hostingProvider:  {"hosting_provider", "ip_traits.hosting_provider", "hosting_provider"},
	publicProxy:      {"public_proxy", "ip_traits.public_proxy", "public_proxy"},
	residentialProxy: {"residential_proxy", "ip_traits.residential_proxy", "residential_proxy"},
	torExitNode:      {"tor_exit_node", "ip_traits.tor_exit_node", "tor_exit_node"},
}

// selection is a set of fields.
type selection uint32

func (s selection) has(field int) bool { return s&(1<<field) != 0 }

func selectFields(names []string) (selection, error) {
	var known []string
	for _, field := range fieldNames {
		known = append(known, field.setting)
	}
	var s selection
	for _, name := range names {
		field := slices.Index(known, strings.ToLower(name))
		if field < 0 {
			return 0, fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
		}
		s |= 1 << field
	}
	return s, nil
}

// fieldKeys returns the keys that lead from the target to each field.
func fieldKeys(legacy bool) [][]string {
	keys := make([][]string, fieldCount)
	for i, field := range fieldNames {
		name := field.ecs
		if legacy {
			name = field.legacy
		}
		if name != "" {
			keys[i] = strings.Split(name, ".")
		}
	}
	return keys
}

// edition is a kind of database.
type edition struct {
	name string // a part of the type that its databases give themselves
	// usual are the fields that it gives unless others are asked for, and further those that it has as well.
	usual, further selection
}

const (
	country selection = 1<<ip | 1<<countryCode2 | 1<<countryName
	region  selection = 1<<regionISOCode | 1<<regionName | 1<<cityName | 1<<location
	system  selection = 1<<asNumber | 1<<asOrganization
	proxies selection = 1<<anonymous | 1<<anonymousVPN | 1<<hostingProvider | 1<<publicProxy | 1<<residentialProxy | 1<<torExitNode
)

var editions = [...]edition{
	{
		name:    "City",
		usual:   country | region | 1<<continentCode | 1<<countryCode3 | 1<<postalCode | 1<<dmaCode | 1<<timezone | 1<<latitude | 1<<longitude,
		further: 1<<continentName | 1<<regionCode,
	},
	{name: "Country", usual: country | 1<<continentName},
	{name: "Domain", usual: 1 << domain},
	{name: "ASN", usual: 1<<ip | system, further: 1 << network},
	{name: "Enterprise", usual: country | region | 1<<continentName, further: system | proxies | 1<<timezone | 1<<network},
	{name: "ISP", usual: 1<<ip | system | 1<<isp | 1<<organization},
	{name: "Anonymous-IP", usual: proxies, further: 1 << ip},
}

// fields returns those of the chosen fields that the edition has, or its usual ones if none is chosen.
func (d *edition) fields(chosen selection, legacy bool) selection {
	switch {
	case chosen != 0:
		return chosen & (d.usual | d.further)
	case legacy && d.further.has(regionCode):
		return d.usual&^(1<<regionISOCode) | 1<<regionCode
	}
	return d.usual
}
