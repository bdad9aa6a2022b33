package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/toml"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type probeSettings struct {
	Listen       string        `toml:"listen"`
	MaxEventSize sdk.Size      `toml:"max_event_size" default:"1MiB"`
	Timeout      time.Duration `toml:"timeout" default:"1s"`
	Password     sdk.Secret    `toml:"password"`
	Path         sdk.FilePath  `toml:"path"`
}

func (s probeSettings) Resources() []sdk.Resource {
	if s.Listen == "" {
		return nil
	}
	return []sdk.Resource{{Kind: sdk.TCPListener, Name: s.Listen, Key: "listen"}}
}

type probe struct {
	sdk.Input
	sdk.Filter
	sdk.Output
	probeSettings
}

func probeSpec[C any](wrap func(probe) C) []sdk.Spec[C] {
	return []sdk.Spec[C]{sdk.NewSpec("probe", "", func(s probeSettings) (C, error) { return wrap(probe{probeSettings: s}), nil })}
}

func load(t *testing.T, text string) (*config.Config, string) {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "p.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := toml.Load(path, config.Catalog{
		Inputs:  probeSpec(func(p probe) sdk.Input { return p }),
		Filters: probeSpec(func(probe) sdk.Filter { return nil }),
		Outputs: probeSpec(func(p probe) sdk.Output { return p }),
	})
	if err != nil {
		return nil, strings.ReplaceAll(err.Error(), dir+"/", "")
	}
	return c, ""
}

// minimal ends in an input's table, at line 5.
const minimal = `[[pipeline]]
name = "web"
output = [{ type = "probe" }]
[[pipeline.input]]
type = "probe"
`

func TestEveryFaultIsReportedWithItsLineAndARemedy(t *testing.T) {
	_, got := load(t, `shutdown_timeuot = "5s"
[[pipeline]]
name = "web"
queue = "wall"
[[pipeline.input]]
type = "probe"
[[pipeline.input]]
type = "probe"
name = "second"
timeout = 5
[[pipeline.output]]
type = "porbe"
`)
	lines := strings.Split(got, "\n")
	want := [][]string{
		{"p.toml:1:", `did you mean "shutdown_timeout"`}, {"p.toml:4:", `did you mean "wal"`},
		{"p.toml:10:", "a number and a unit"}, {"p.toml:12:", `did you mean "probe"`},
	}
	if len(lines) != len(want) {
		t.Fatalf("got:\n%s", got)
	}
	for i, parts := range want {
		if !strings.HasPrefix(lines[i], parts[0]) || !strings.Contains(lines[i], parts[1]) {
			t.Errorf("got %q, want %q", lines[i], parts)
		}
	}
}

func TestContradictionsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"admin.listen = '0.0.0.0:9600'\n" + minimal:                                              "admin.token must be set",
		"memory.limit = '63MiB'\n" + minimal:                                                     "at least 64MiB",
		"memory.queues = '90%'\n" + minimal:                                                      "lower one of them",
		"memory.low_watermark = 0.9\n" + minimal:                                                 "below high_watermark",
		minimal + minimal:                                                                        "p.toml:7: pipeline: name: another is named",
		minimal + "listen = '${PIPELINE_UNSET}'":                                                 "p.toml:6: the environment variable PIPELINE_UNSET is not set",
		strings.Replace(minimal, `"web"`, `"../web"`, 1):                                         "letters, digits",
		strings.Replace(minimal, `"probe" }`, `"probe", order = "time" }`, 1):                    `needs queue = "wal"`,
		strings.Replace(minimal, `"probe" }`, `"probe", when = "status ==" }`, 1):                "p.toml:3: probe output: when:",
		strings.Replace(minimal, `{ type = "probe" }`, `{type="probe"},{type="probe"}`, 1):       "a name of its own",
		"admin.listen = '[::1]:80'\n" + minimal + "listen = '[::1]:80'":                          "p.toml:7: probe input: listen: [::1]:80 is taken by admin.listen",
		strings.Replace(minimal, `"probe" }`, `"probe", listen = ":80" }`, 1) + "listen = ':80'": "p.toml:3: probe output: listen: :80 is taken by the probe input at line 6",
		strings.ReplaceAll(minimal, "\n", "\r"):                                                  "p.toml:1: lines end in a carriage return alone",
		"":                                                                                       "there is no [[pipeline]]",
	} {
		if _, got := load(t, text); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestValuesAreReadInEverySpelling(t *testing.T) {
	t.Setenv("PIPELINE_HOST", `a"${NOT_AGAIN}`)
	text := minimal + `listen = "${PIPELINE_HOST}:${PIPELINE_UNSET:80}$${x}"
max_event_size = "64kb"
timeout = "2d"
path = "relative"
`
	c, err := load(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
	if err != "" {
		t.Fatal(err)
	}
	want := probeSettings{Listen: `a"${NOT_AGAIN}:80${x}`, MaxEventSize: 64 << 10, Timeout: 48 * time.Hour,
		Path: sdk.FilePath(filepath.Join(filepath.Dir(string(c.DataDir)), "relative"))}
	if got := c.Pipelines[0].Inputs[0].Instance.(probe).probeSettings; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestDefaultWrittenAsInAShellIsWarnedOf(t *testing.T) {
	c, _ := load(t, minimal+"path = '${PIPELINE_UNSET:-events}'")
	if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "p.toml:6: the default of ${PIPELINE_UNSET} starts with a hyphen") {
		t.Errorf("got the warnings %q", c.Warnings)
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	for _, line := range []string{"password = hunter2", "password = ['hunter2']", "pasword = 'hunter2'", "password = 'hunter2"} {
		if _, got := load(t, minimal+line); got == "" || strings.Contains(got, "hunter") {
			t.Errorf("%s: got %q", line, got)
		}
	}
	c, _ := load(t, "admin.token = 'hunter2'\n"+minimal)
	if shown := fmt.Sprintf("%v %+v %#v", c.Admin, c.Admin, c.Admin); strings.Contains(shown, "hunter") || string(c.Admin.Token) != "hunter2" {
		t.Errorf("the token shows as %s", shown)
	}
}

func TestPlanSplitsWhatTheReserveLeaves(t *testing.T) {
	c, _ := load(t, "memory = { limit = '64MiB', queues = '1536KiB' }\n"+minimal+strings.Replace(minimal, "web", "other", 1))
	p := c.Plan
	if left := p.Limit - p.Reserve; p.Queues != 1536<<10 || p.Inputs != left*3/10 || p.Delivery != left/5 || p.Reserve < 32<<20 {
		t.Errorf("got %+v", p)
	}
	if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "the floor of each account in the queues budget, 384KiB, is below max_event_size") {
		t.Errorf("got the warnings %q", c.Warnings)
	}
}

func TestKeysAreLocatedPastStringsThatLookLikeKeys(t *testing.T) {
	_, got := load(t, minimal+`listen = """
[[pipeline.input]]
timeout = 'x' \""" ""
""" # timeout = 1
"timeout" = 'x'
`)
	if !strings.HasPrefix(got, "p.toml:10:") {
		t.Errorf("got %q", got)
	}
}

func TestWhenOversizedDefaultsByTheKindOfQueue(t *testing.T) {
	for _, test := range []struct{ queue, key, want string }{
		{"memory", "", "dead_letter"},
		{"wal", "", "stop"},
		{"memory", "when_oversized = 'stop'", "stop"},
		{"wal", "when_oversized = 'dead_letter'", "dead_letter"},
	} {
		c, err := load(t, fmt.Sprintf("[[pipeline]]\nname = 'web'\nqueue = %q\ninput.type = 'probe'\n[[pipeline.output]]\ntype = 'probe'\n%s", test.queue, test.key))
		if err != "" {
			t.Fatal(err)
		}
		if got := c.Pipelines[0].Outputs[0].WhenOversized; got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestStringsThatAreNotWhatTheySeemAreWarnedOf(t *testing.T) {
	for value, want := range map[string]string{
		`"\bword\b"`:    `p.toml:6: in double quotes, \b is a backspace`,
		`"C:\temp\new"`: "put Windows paths in single quotes",
		`"~/logs"`:      "p.toml:6: unlike in a shell, ~ is not the home folder",
		`'\bword\b'`:    "",
		`'C:\temp\new'`: "",
		`"a\tb"`:        "",
		`"\b"`:          "",
	} {
		c, err := load(t, minimal+"path = "+value)
		if err != "" {
			t.Fatal(err)
		}
		if got := strings.Join(c.Warnings, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}

func TestEachSlipHasOneError(t *testing.T) {
	const filter = minimal + "[[pipeline.filter]]\n"
	for _, test := range []struct{ text, want string }{
		{"```toml\n" + minimal + "```", "p.toml:1: this line is a Markdown code fence: remove it, and the one at the end"},
		{"log.format = 'structured'\n" + minimal, `p.toml:1: log.format: "structured" is not one of text, json`},
		{"admin = { listen = ':9600', token = '${PIPELINE_UNSET}' }\n" + minimal, "p.toml:1: the environment variable"},
		{"admin = { listen = ':9600', token.file = 'absent' }\n" + minimal, "p.toml:1: admin.token.file: cannot read the secret"},
		{minimal + "password = { file = '${PIPELINE_UNSET}' }", "p.toml:6: the environment variable"},
		{filter + "type = probe", "p.toml:7: expected value"},
		{"[[pipelines]]", `p.toml:1: pipelines: unknown key; did you mean "pipeline"?`},
		{minimal + "when = 'true'", `p.toml:6: probe input: when: unknown key; choose from `},
		{filter + "type = 'probe'\nwehen = 'true'", `p.toml:8: probe filter: wehen: unknown key; did you mean "when"?`},
		{filter + "type = 'probe'\nwhen = '${PIPELINE_UNSET} =='", "p.toml:8: the environment variable"},
		{filter + "type = '${PIPELINE_UNSET}'", "p.toml:7: the environment variable"},
		{filter + "type = 'Group'", "p.toml:6: filter: a group needs filters under `then`"},
		{filter + "then.type = 'probe'\nelse.type = 'probe'", "p.toml:8: filter: else: needs a `when`"},
		{filter + "then.type = 'probe'\nthen.timeout = 5", "p.toml:8: probe filter: timeout:"},
	} {
		if _, got := load(t, test.text); !strings.HasPrefix(got, test.want) || strings.Contains(got, "\n") {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
