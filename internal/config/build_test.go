package config_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/toml"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// stubSettings let a config say what its component declares.
type stubSettings struct {
	TCP      []string          `toml:"tcp"`
	UDP      string            `toml:"udp"`
	Device   string            `toml:"device"`
	Defaults map[string]string `toml:"defaults"`
	Fixed    []string          `toml:"fixed"`
	Lease    *lease            `toml:"lease"`
	Leases   []lease           `toml:"leases"`
	TLS      *tlsconfig.Client `toml:"tls"`
}

func (s stubSettings) Resources() []sdk.Resource {
	var all []sdk.Resource
	if s.Device != "" {
		all = append(all, sdk.Resource{Kind: sdk.Exclusive, Name: s.Device})
	}
	for _, address := range s.TCP {
		all = append(all, sdk.Resource{Kind: sdk.TCPListener, Name: address, Key: "tcp"})
	}
	if s.UDP != "" {
		all = append(all, sdk.Resource{Kind: sdk.UDPListener, Name: s.UDP, Key: "udp"})
	}
	return all
}

type lease struct {
	Days int `toml:"days"`
}

func (l *lease) Warnings() []error {
	if l.Days < 30 {
		return []error{sdk.Invalid("days", "ends soon")}
	}
	return nil
}

type stub struct {
	sdk.Input
	sdk.Filter
	sdk.Output
	settings stubSettings
}

func (s stub) Defaults() (map[string]string, []string) { return s.settings.Defaults, s.settings.Fixed }

func stubSpec[C any](name string, aliases ...string) sdk.Spec[C] {
	spec := sdk.NewSpec(name, "", func(s stubSettings) (C, error) {
		component, _ := any(stub{settings: s}).(C)
		return component, nil
	})
	spec.Aliases = aliases
	spec.Defaults = map[string]string{"ack_timeout": "5m", "max_in_flight": "2"}
	return spec
}

func stubs() config.Catalog {
	return config.Catalog{
		Inputs:  []sdk.Spec[sdk.Input]{stubSpec[sdk.Input]("stub")},
		Filters: []sdk.Spec[sdk.Filter]{stubSpec[sdk.Filter]("stub")},
		Outputs: []sdk.Spec[sdk.Output]{stubSpec[sdk.Output]("stub")},
	}
}

// loadStubs loads a pipeline with the given keys for its input, at line 5, and its output, at line 8.
func loadStubs(input, output string) (*config.Config, string) {
	const text = "[[pipeline]]\nname = 'web'\n[[pipeline.input]]\ntype = 'stub'\n%s\n[[pipeline.output]]\ntype = 'stub'\n%s"
	c, err := toml.LoadText(fmt.Sprintf(text, input, output), "", stubs())
	if err != nil {
		return nil, err.Error()
	}
	return c, ""
}

func TestAResourceHasOneHolder(t *testing.T) {
	for _, test := range []struct {
		input, output, want string
		linuxOnly           bool
	}{
		{input: "device = 'tty'", output: "device = 'tty'", want: "config:6: stub output: tty is taken by the stub input at line 3"},
		{input: "udp = ':80'", output: "udp = ':80'", want: "config:8: stub output: udp: :80 is taken by the stub input at line 5"},
		{input: "tcp = [':80', ':80']", want: ":80 is taken by"},
		{input: "tcp = ':80'", output: "tcp = '0.0.0.0:080'", want: "0.0.0.0:080 overlaps :80, which is taken by the stub input at line 5"},
		{input: "tcp = '[::]:80'", output: "tcp = '0.0.0.0:80'", want: "overlaps"},
		{input: "tcp = '[::1]:80'", output: "tcp = '[0::01]:80'", want: "overlaps"},
		{input: "tcp = '127.0.0.1:80'", output: "tcp = ':80'", want: "overlaps", linuxOnly: true},
		{input: "tcp = ':9600'", want: "127.0.0.1:9600, which is taken by admin.listen", linuxOnly: true},
		{input: "device = 'tty'", output: "device = 'tty2'"},
		{input: "udp = ':80'", output: "tcp = ':80'"},
		{input: "udp = '127.0.0.1:9600'"},
		{input: "tcp = ':80'", output: "tcp = ':800'"},
		{input: "tcp = ':0'", output: "tcp = ':0'"},
		{input: "tcp = '127.0.0.1:80'", output: "tcp = ['127.0.0.2:80', '[::1]:80']"},
	} {
		if test.linuxOnly && runtime.GOOS != "linux" {
			test.want = ""
		}
		if _, got := loadStubs(test.input, test.output); !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestErrorsCallAComponentByTheAliasThatTheConfigUses(t *testing.T) {
	catalog := stubs()
	catalog.Outputs = []sdk.Spec[sdk.Output]{stubSpec[sdk.Output]("stub", "double")}
	const text = "[[pipeline]]\nname = 'web'\ninput = [{ type = 'stub' }]\noutput = [{ type = 'Double', nonsense = 1 }]"
	if _, err := toml.LoadText(text, "", catalog); err == nil || !strings.Contains(err.Error(), "double output: ") {
		t.Errorf("got %v", err)
	}
}

func TestListenIsTheFirstListener(t *testing.T) {
	c, err := loadStubs("device = 'tty'\ntcp = [':81', ':82']", "")
	if err != "" {
		t.Fatal(err)
	}
	if input := c.Pipelines[0].Inputs[0]; input.Listen != ":81" || len(input.Resources) != 3 {
		t.Errorf("got %q and %v", input.Listen, input.Resources)
	}
}

func TestAnInstanceDeclaresDefaultsOfTheCommonKeys(t *testing.T) {
	c, err := loadStubs("defaults.ack = 'delivered'", `
defaults = { max_in_flight = '1024', batch.linger = '1s', batch.max_events = '7', no_such_key = 'x' }
fixed = ['batch.linger', 'no_such_key']
batch = { max_events = 9, linger = '1000ms' }`)
	if err != "" {
		t.Fatal(err)
	}
	p := c.Pipelines[0]
	o := p.Outputs[0]
	if p.Inputs[0].Ack != "delivered" || o.MaxInFlight != 1024 || o.Batch.Linger != time.Second || o.Batch.MaxEvents != 9 || o.AckTimeout != 5*time.Minute {
		t.Errorf("got %+v and %+v", p.Inputs[0].InputSettings, o.OutputSettings)
	}
	for keys, want := range map[string]string{
		"max_in_flight = 3\nfixed = 'max_in_flight'":  `config:8: stub output: max_in_flight: can only be "2" for this type`,
		"batch.linger = '1s'\nfixed = 'batch.linger'": `config:8: stub output: batch.linger: can only be "5ms" for this type`,
		"fields = 'a'\nfixed = 'fields'":              "config:8: stub output: fields: cannot be changed for this type: leave it out",
		"defaults.max_in_flight = 'lots'":             `config:6: stub output: max_in_flight: the default that this output declares is not valid: must be a whole number, not "lots"`,
		"max_in_flight = 'lots'":                      `config:8: stub output: max_in_flight: must be a whole number, not "lots"`,
	} {
		if _, got := loadStubs("", keys); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOneInstancesDefaultsDoNotReachAnother(t *testing.T) {
	c, err := loadStubs("", "defaults.max_in_flight = '9'\n[[pipeline.output]]\ntype = 'stub'\nname = 'second'")
	if err != "" {
		t.Fatal(err)
	}
	if got := c.Pipelines[0].Outputs[1].MaxInFlight; got != 2 {
		t.Errorf("got %d, want the spec's 2", got)
	}
}

func TestSettingsWarnWithTheirPosition(t *testing.T) {
	c, err := loadStubs("lease.days = 1", "leases = [{ days = 99 },\n{ days = 2 }]")
	if err != "" {
		t.Fatal(err)
	}
	want := []string{"config:5: stub input: lease.days: ends soon", "config:9: stub output: leases.1.days: ends soon"}
	if !slices.Equal(c.Warnings, want) {
		t.Errorf("got %q, want %q", c.Warnings, want)
	}
}

func TestAComponentListsItsCertificates(t *testing.T) {
	until := time.Now().Add(time.Hour).Truncate(time.Second)
	authority := tlstest.NewValid(t, time.Now(), until)
	c, err := loadStubs("", fmt.Sprintf("tls.ca = %q", authority.CA))
	if err != "" {
		t.Fatal(err)
	}
	p := c.Pipelines[0]
	if got := p.Outputs[0].Certificates; len(got) != 1 || got[0].Path != authority.CA || !got[0].NotAfter.Equal(until) {
		t.Errorf("got %+v", got)
	}
	if got := p.Inputs[0].Certificates; got != nil {
		t.Errorf("without tls, got %+v", got)
	}
}

func TestTheLaterOfTwoSpecsHasTheName(t *testing.T) {
	catalog := stubs()
	catalog.Outputs = append(catalog.Outputs, stubSpec[sdk.Output]("old", "shared", "kept"), stubSpec[sdk.Output]("New", "stub", "shared"))
	for name, want := range map[string]string{"stub": "New", "shared": "New", "new": "New", "kept": "old", "OLD": "old"} {
		c, err := toml.LoadText("[pipeline]\nname = 'web'\ninput.type = 'stub'\noutput.type = '"+name+"'", "", catalog)
		if err != nil {
			t.Fatal(err)
		}
		if got := c.Pipelines[0].Outputs[0].Spec.Name; got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	for i, want := range [][]string{{}, {"old", "kept"}, {"New", "stub", "shared"}} {
		if got := config.TypeNames(catalog.Outputs, i); !slices.Equal(got, want) {
			t.Errorf("spec %d: got the names %q, want %q", i, got, want)
		}
	}
}

func TestPathsInATextStartFromItsFolder(t *testing.T) {
	dir := t.TempDir()
	c, err := toml.LoadText("[pipeline]\nname = 'web'\ninput.type = 'stub'\noutput.type = 'stub'", dir, stubs())
	if err != nil {
		t.Fatal(err)
	}
	if want := filepath.Join(dir, "data"); string(c.DataDir) != want {
		t.Errorf("got %s, want %s", c.DataDir, want)
	}
}

func tableAt(file string, line int, values map[string]any) config.Table {
	return config.Table{Values: values, Locate: func(string) config.Position { return config.Position{File: file, Line: line} }}
}

type never struct{}

func (never) Match(*event.Event) bool { return false }
func (never) String() string          { return "never" }

func TestATreeBringsItsOwnCatalogsAndConditions(t *testing.T) {
	other := config.Catalog{Filters: []sdk.Spec[sdk.Filter]{stubSpec[sdk.Filter]("other")}}
	group := config.Node{
		Type: config.GroupType, Settings: tableAt("b", 2, nil), Condition: never{},
		Else: []config.Node{{Type: "other", Settings: tableAt("b", 3, nil)}},
	}
	c, err := config.Build(config.Tree{
		Settings: tableAt("a", 1, nil),
		Pipelines: []config.PipelineNode{
			{Settings: tableAt("a", 2, map[string]any{"name": "first"}), Catalog: stubs(), Filters: []config.Node{{Type: "stub", Settings: tableAt("a", 3, nil)}}},
			{Settings: tableAt("b", 1, map[string]any{"name": "second"}), Catalog: other, Filters: []config.Node{group}},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	if f := c.Pipelines[1].Filters[0]; f.Condition != (never{}) || f.Else[0].Spec.Name != "other" {
		t.Errorf("got %+v", f)
	}
}

func TestFaultsInSeveralFilesComeInOrder(t *testing.T) {
	listener := map[string]any{"tcp": ":80"}
	_, err := config.Build(config.Tree{
		Settings: tableAt("main", 1, nil),
		Errors:   []config.Diagnostic{{Position: config.Position{File: "b", Line: 10}, Message: "from the front end"}},
		Pipelines: []config.PipelineNode{{
			Settings: tableAt("main", 2, map[string]any{"name": "web"}),
			Catalog:  stubs(),
			Inputs:   []config.Node{{Type: "stub", Settings: tableAt("c", 1, listener)}},
			Outputs:  []config.Node{{Type: "stub", Settings: tableAt("b", 9, listener)}, {Type: "stud", Settings: tableAt("a", 20, nil)}},
		}},
	})
	const want = `a:20: output: type: unknown type "stud"; did you mean "stub"?
b:9: stub output: tcp: :80 is taken by the stub input at c:1: give each listener a port of its own
b:10: from the front end`
	if first, _ := errors.AsType[config.Diagnostic](err); fmt.Sprint(err) != want || first.Position.Line != 20 {
		t.Errorf("got:\n%v", err)
	}
}
