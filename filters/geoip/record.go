package geoip

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// record is what the editions hold about a network, as far as it is used.
type record struct {
	City         place   `maxminddb:"city"`
	Continent    place   `maxminddb:"continent"`
	Country      place   `maxminddb:"country"`
	Postal       place   `maxminddb:"postal"`
	Subdivisions []place `maxminddb:"subdivisions"`
	Location     struct {
		Latitude  *float64 `maxminddb:"latitude"`
		Longitude *float64 `maxminddb:"longitude"`
		MetroCode uint32   `maxminddb:"metro_code"`
		TimeZone  string   `maxminddb:"time_zone"`
	} `maxminddb:"location"`
}

type place struct {
	Code    string `maxminddb:"code"`
	ISOCode string `maxminddb:"iso_code"`
	Names   struct {
		English string `maxminddb:"en"`
	} `maxminddb:"names"`
}

// traits are under "traits" in an Enterprise record, and are the whole record in the smaller editions.
type traits struct {
	Number           uint32 `maxminddb:"autonomous_system_number"`
	System           string `maxminddb:"autonomous_system_organization"`
	ISP              string `maxminddb:"isp"`
	Organization     string `maxminddb:"organization"`
	Domain           string `maxminddb:"domain"`
	Anonymous        bool   `maxminddb:"is_anonymous"`
	AnonymousVPN     bool   `maxminddb:"is_anonymous_vpn"`
	HostingProvider  bool   `maxminddb:"is_hosting_provider"`
	PublicProxy      bool   `maxminddb:"is_public_proxy"`
	ResidentialProxy bool   `maxminddb:"is_residential_proxy"`
	TorExitNode      bool   `maxminddb:"is_tor_exit_node"`
}

// values returns the selected fields of a record, but for those that depend on the address.
func (r *record) values(t *traits, selected selection, legacy bool) [fieldCount]event.Value {
	var region place
	if n := len(r.Subdivisions); n > 0 {
		region = r.Subdivisions[n-1]
	}
	values := [fieldCount]event.Value{
		cityName:         text(r.City.Names.English),
		continentCode:    text(r.Continent.Code),
		continentName:    text(r.Continent.Names.English),
		countryCode2:     text(r.Country.ISOCode),
		countryCode3:     text(r.Country.ISOCode),
		countryName:      text(r.Country.Names.English),
		regionCode:       text(region.ISOCode),
		regionName:       text(region.Names.English),
		postalCode:       text(r.Postal.Code),
		dmaCode:          number(r.Location.MetroCode),
		timezone:         text(r.Location.TimeZone),
		latitude:         degrees(r.Location.Latitude),
		longitude:        degrees(r.Location.Longitude),
		asNumber:         number(t.Number),
		asOrganization:   text(t.System),
		isp:              text(t.ISP),
		organization:     text(t.Organization),
		domain:           text(t.Domain),
		anonymous:        event.Boolean(t.Anonymous),
		anonymousVPN:     event.Boolean(t.AnonymousVPN),
		hostingProvider:  event.Boolean(t.HostingProvider),
		publicProxy:      event.Boolean(t.PublicProxy),
		residentialProxy: event.Boolean(t.ResidentialProxy),
		torExitNode:      event.Boolean(t.TorExitNode),
	}
	if r.Country.ISOCode != "" && region.ISOCode != "" {
		values[regionISOCode] = event.Text(r.Country.ISOCode + "-" + region.ISOCode)
	}
	if values[latitude].Exists() && values[longitude].Exists() {
		values[location] = point(values[latitude], values[longitude])
	}
	for i := range values {
		if !selected.has(i) {
			values[i] = event.Value{}
		}
	}
	if !legacy && !values[location].Exists() {
		values[location] = point(values[latitude], values[longitude])
	}
	return values
}

// point returns an object of those coordinates that exist, or Missing.
func point(latitude, longitude event.Value) event.Value {
	object := append(make([]byte, 0, 48), '{')
	if latitude.Exists() {
		object = latitude.AppendJSON(append(object, `"lat":`...))
	}
	if longitude.Exists() {
		object = longitude.AppendJSON(append(field.Separate(object), `"lon":`...))
	}
	if len(object) == 1 {
		return event.Value{}
	}
	return event.ParseJSON(append(object, '}'))
}

func text(s string) event.Value {
	if s == "" {
		return event.Value{}
	}
	return event.Text(s)
}

func number(n uint32) event.Value {
	if n == 0 {
		return event.Value{}
	}
	return event.Int(int64(n))
}

func degrees(f *float64) event.Value {
	if f == nil {
		return event.Value{}
	}
	return field.Float(*f)
}
