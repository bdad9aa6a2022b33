package cidr

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

const tagged = "field = 'a'\nadd_tags = ['hit']\n"

func TestMatch(t *testing.T) {
	const settings = tagged + `networks = ["10.1.2.3/16, 192.168.0.0/255.255.255.0", "2001:db8::/32", "203.0.113.7", "%{own}"]`
	filter := settingstest.Build(t, Spec(), settings)
	for fields, want := range map[string]bool{
		`"a":"10.1.255.255"`: true, `"a":"10.2.0.0"`: false, `"a":"192.168.0.9"`: true, `"a":"203.0.113.7"`: true, `"a":"203.0.113.8"`: false,
		`"a":"[2001:db8::1]"`: true, `"a":"::ffff:10.1.0.1"`: true, `"a":"10.1.0.0/24"`: true, `"a":"10.0.0.0/8"`: false,
		`"a":["x",1,"10.1.0.1"]`: true, `"a":"10.1.0"`: false, `"a":""`: false, `"b":1`: false,
		`"a":"172.16.0.1","own":["x","172.16.0.0/12"]`: true,
	} {
		if got := filtertest.Run(t, filter, "{"+fields+"}"); strings.Contains(got, "hit") != want {
			t.Errorf("got %s", got)
		}
	}
	filtertest.CheckNoAllocations(t, Spec(), "field = 'a'\nnetworks = ['10.0.0.0/8']", `{"a":"10.0.0.1"}`)
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		tagged + `networks = ["10.0.0.0/33"]`:        `"10.0.0.0/33" is not a network`,
		tagged + `networks = ["10.0.0.0/255.0.1.0"]`: "is not a network",
		tagged:                      "give either this or networks_file",
		`networks = ["10.0.0.0/8"]`: "give either this or addresses",
	})
}

func TestTheSearchAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(shortest int) netip.Prefix {
		address := netip.AddrFrom4([4]byte{10, 0, byte(random.IntN(16)), byte(random.IntN(256))})
		return netip.PrefixFrom(address, shortest+random.IntN(33-shortest)).Masked()
	}
	for range 200 {
		all := []netip.Prefix{netip.MustParsePrefix("::/1")}
		for range random.IntN(20) {
			all = append(all, draw(22))
		}
		sorted := newNetworks(slices.Clone(all))
		for range 100 {
			inner := draw(24)
			if want := slices.ContainsFunc(all, func(outer netip.Prefix) bool { return holds(outer, inner) }); sorted.hold(inner) != want {
				t.Fatalf("%v in %v: want %v", inner, all, want)
			}
		}
	}
}

func TestAFileIsReadAgainWhenItChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "networks.txt")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("\uFEFF# offices\r\n10.0.0.0/8 # the first\r\n\r\n192.0.2.0/24, 198.51.100.0/24")
	settings := fmt.Sprintf("%snetworks_file = %q\nrefresh_interval = '1ns'", tagged, path)
	filter := settingstest.Build(t, Spec(), settings)
	hits := func(address string) bool {
		return strings.Contains(filtertest.Run(t, filter, `{"a":"`+address+`"}`), "hit")
	}
	if !hits("10.0.0.1") || !hits("198.51.100.1") || hits("172.16.0.1") {
		t.Error("the first version is misread")
	}
	write("172.16.0.0/12\n")
	if hits("10.0.0.1") || !hits("172.16.0.1") {
		t.Error("the second version is not in use")
	}
	write("10.0.0.0/8\noffice\n")
	if !hits("172.16.0.1") {
		t.Error("a faulty version replaced a good one")
	}
	filtertest.CheckRefusals(t, Spec(), map[string]string{settings: `networks.txt:2: "office" is not a network`})
}
