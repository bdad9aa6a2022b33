package geoip

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/maxmind/mmdbwriter/mmdbtype"
	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/mmdb/mmdbtest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	client = "field = 'client.ip'\n"
	legacy = "field = 'message'\nnames = 'legacy'\n"
	london = `{"client":{"ip":"81.2.69.160"}}`
	failed = `"tags":["_geoip_lookup_failure"]}`
)

func TestLookUp(t *testing.T) {
	t.Setenv("PIPELINE_GEOIP_DIR", mmdbtest.Dir(t))
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"ECS", client, `{"client":{"ip":"216.160.83.58"}}`, `{"client":{"ip":"216.160.83.58","geo":{"city_name":"Milton","continent_code":"NA",` +
			`"country_iso_code":"US","country_name":"United States","region_iso_code":"US-WA","region_name":"Washington","postal_code":"98354",` +
			`"timezone":"America/Los_Angeles","location":{"lat":47.2513,"lon":-122.3149}},"mmdb":{"dma_code":819}}}`},
		{"legacy", legacy, "2001:218::1", `{"message":"2001:218::1","geoip":{"continent_code":"AS","country_code2":"JP","country_code3":"JP",` +
			`"country_name":"Japan","timezone":"Asia/Tokyo","location":{"lat":36.0,"lon":138.0},"latitude":36.0,"longitude":138.0,"ip":"2001:218::1"}}`},
		{"other fields stay", client + `fields = ["CITY_NAME", "latitude"]`, `{"client":{"geo":{"name":"office","city_name":"?"},"ip":["::ffff:81.2.69.1","x"]}}`,
			`{"client":{"geo":{"name":"office","city_name":"London","location":{"lat":51.5142}},"ip":["::ffff:81.2.69.1","x"]}}`},
		{"ASN", "field = 'a'\ntarget = 'source'\ndatabase_type = 'asn'\nfields = ['autonomous_system_number', 'network', 'ip', 'city_name']", `{"a":"1.130.0.9"}`,
			`{"a":"1.130.0.9","source":{"as":{"number":1221},"ip_traits":{"network":"1.128.0.0/11"},"ip":"1.130.0.9"}}`},
		{"unknown", client, `{"client":{"ip":"10.0.0.1"}}`, `{"client":{"ip":"10.0.0.1"},` + failed},
		{"a name is not resolved", legacy, `localhost`, `{"message":"localhost",` + failed},
		{"missing", client, `{}`, `{` + failed},
		{"text in the way", legacy, `{"message":"81.2.69.1","geoip":"x"}`, `{"message":"81.2.69.1","geoip":"x",` + failed},
	})
	filtertest.CheckNoAllocations(t, Spec(), client, london)
	filtertest.CheckNoAllocations(t, Spec(), legacy, "2001:218::1")
}

func TestOtherEditions(t *testing.T) {
	place := mmdbtest.Place{ContinentCode: "EU", CountryCode: "SE", Country: "Sweden"}.Record()
	place["traits"] = mmdbtest.Record{"is_tor_exit_node": mmdbtype.Bool(true), "autonomous_system_number": mmdbtype.Uint32(7)}
	for _, c := range []struct {
		edition, fields string
		record          mmdbtest.Record
		want            string
	}{
		{"GeoLite2-Country", "[]", place, `{"continent_name":"Europe","country_code2":"SE","country_name":"Sweden","ip":"192.0.2.1"}`},
		{"GeoIP2-Enterprise", "['tor_exit_node', 'anonymous', 'autonomous_system_number']", place, `{"asn":7,"anonymous":false,"tor_exit_node":true}`},
		{"GeoIP2-Domain", "[]", mmdbtest.Record{"domain": mmdbtype.String("example.com")}, `{"domain":"example.com"}`},
		{"GeoIP2-ISP", "['isp']", mmdbtest.Record{"isp": mmdbtype.String(`"A" & B`)}, `{"isp":"\"A\" & B"}`},
		{"GeoIP2-Anonymous-IP", "['anonymous_vpn']", mmdbtest.Record{"is_anonymous_vpn": mmdbtype.Bool(true)}, `{"anonymous_vpn":true}`},
		{"GeoIP2-City", "[]", mmdbtest.Record{"country": mmdbtype.String("a record of another form")}, `"192.0.2.1",` + failed[:len(failed)-1]},
	} {
		path := filepath.Join(t.TempDir(), "test.mmdb")
		mmdbtest.Write(t, path, c.edition, map[string]mmdbtest.Record{"192.0.2.0/24": c.record})
		filter := settingstest.Build(t, Spec(), fmt.Sprintf("%sdatabase = %q\nfields = %s", legacy, path, c.fields))
		if got := filtertest.Run(t, filter, "192.0.2.1"); !strings.HasSuffix(got, c.want+"}") {
			t.Errorf("%s: got %s, want %s", c.edition, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PIPELINE_GEOIP_DIR", dir)
	mmdbtest.Write(t, dir+"/other.mmdb", "Weather", nil)
	for name, text := range map[string]string{"empty.mmdb": "", "text.mmdb": "<html>"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	named := func(name string) string { return fmt.Sprintf("%sdatabase = %q", client, filepath.Join(dir, name)) }
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		client:                       "there is no GeoLite2-City.mmdb in " + dir,
		client + `fields = ["town"]`: `"town" is not one of ip, network`,
		`field = "address"`:          "target: is required",
		named("other.mmdb"):          `its type is "Weather"`,
		named("empty.mmdb"):          "is not a MaxMind database",
		named("text.mmdb"):           "is not a MaxMind database",
		named("absent.mmdb"):         "no such file",
	})
}

func TestFiltersShareADatabaseAndFollowItsUpdates(t *testing.T) {
	path := filepath.Join(mmdbtest.Dir(t), "GeoLite2-City.mmdb")
	settings := fmt.Sprintf("database = %q\nrefresh_interval = '1ns'\n", path)
	first, second := settingstest.Build(t, Spec(), settings+client), settingstest.Build(t, Spec(), settings+legacy)
	if a, b := first.(sdk.AssetHolder).Assets()[0], second.(sdk.AssetHolder).Assets()[0]; a.ID != b.ID || a.Mapped == 0 {
		t.Errorf("the assets are %+v and %+v", a, b)
	}
	expect := func(city string) {
		t.Helper()
		if got := filtertest.Run(t, first, london); !strings.Contains(got, `"geo":{"city_name":"`+city) {
			t.Errorf("got %s, want %s", got, city)
		}
		if got := filtertest.Run(t, second, "81.2.69.160"); !strings.Contains(got, `"geoip":{"city_name":"`+city) {
			t.Errorf("got %s, want %s", got, city)
		}
	}
	expect("London")
	mmdbtest.Write(t, path, "GeoLite2-City", map[string]mmdbtest.Record{"81.2.69.0/24": mmdbtest.Place{City: "Leeds"}.Record()})
	expect("Leeds")
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	expect("Leeds")
}

func TestADatabaseThatIsCutShortOnlyPanics(t *testing.T) {
	path := filepath.Join(mmdbtest.Dir(t), "GeoLite2-City.mmdb")
	filter := settingstest.Build(t, Spec(), fmt.Sprintf("%sdatabase = %q", client, path))
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if recover() == nil {
			t.Error("the lookup read a file that is gone")
		}
	}()
	filtertest.Run(t, filter, london)
}

func BenchmarkGeoIP(b *testing.B) {
	b.Setenv("PIPELINE_GEOIP_DIR", mmdbtest.Dir(b))
	b.Run("ecs", func(b *testing.B) { filtertest.Benchmark(b, Spec(), client, london) })
	b.Run("legacy", func(b *testing.B) { filtertest.Benchmark(b, Spec(), legacy, "81.2.69.160") })
}
