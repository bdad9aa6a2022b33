package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestCheckWarnsOfLikelyMistakesAndStrictFailsOnThem(t *testing.T) {
	t.Parallel()
	dir := writeConfig(t, `include = "none-*.toml"
[[pipeline]]
name = "main"
input.type = "stdin"
[[pipeline.filter]]
type = "mutate"
when = 'level == debug'
compute.kib = 'sc-bytes / 1024'
[[pipeline.output]]
type = "http"
url = "http://127.0.0.1:1"
when = 'sc-status >= 500'
auth = { user = "me", password = "${file:/hunter2}" }
headers.X-Token = "$PIPELINE_UNSET"
headers.X-Secret = "/run/secrets/hunter2"
headers.X-A = "${env:hunter2}"
headers.X-B = "${PIPELINE_UNSET-hunter2}"
headers.X-Fine = "${FILE:/var/log/x} $${ A } $1"`)
	warnings := []string{
		"warning: -c is given 2 times, and only the last one is used",
		`warning: pipelines.toml:1: include: no config file matches "none-*.toml"`,
		"warning: pipelines.toml:7: mutate filter: when: debug has no quotes",
		"warning: pipelines.toml:8: mutate filter: compute.kib: sc-bytes is read as a subtraction",
		"warning: pipelines.toml:12: http output: when: sc-status is read as a subtraction",
		"warning: pipelines.toml:13: ${file:...} is the environment variable",
		"warning: pipelines.toml:14: $NAME is used as it is written",
		"warning: pipelines.toml:15: this looks like a path",
		"warning: pipelines.toml:16: ${env:...}",
		"warning: pipelines.toml:17: this ${...} is used as it is written",
	}
	got := harness.Run(t, dir, "", "check", "-c", "other.toml", "-c", "pipelines.toml")
	expectLines(t, got, 0, warnings...)
	if strings.Contains(got.Stderr, "hunter") {
		t.Errorf("a warning shows a secret:\n%s", got.Stderr)
	}
	expectLines(t, harness.Run(t, dir, "", "check", "--strict", "-c", "other.toml", "-c", "pipelines.toml"), 2,
		append(warnings, "the config can run, but --strict allows no warnings, and it has 10")...)
}

func TestCheckGivesAdviceOnEveryErrorAtOnce(t *testing.T) {
	t.Parallel()
	dir := writeConfig(t, `[[pipeline]]
name = "main"
data_dir = "d"
input = [
  { type = "tcp", port = 5000 },
  { type = "syslog" },
  { type = "grok" },
  { type = "stdin", codec = "json_lines" },
  { type = "file", paths = "x", queue = "wal" },
]
filter = [
  { type = "mutate", remove_field = "a" },
  { type = "mutate", replace = { a = "b" } },
  { type = "mutate", remove_keys = "a" },
  { type = "mutate", timezone = "UTC" },
  { type = "grok", add_tag = "a", match = '%{NOPE:a}' },
  { type = "csv", colums = "a", skip_header = true },
]
[[pipeline.output]]
type = "elasticsearch"
hosts = "http://127.0.0.1:1"
index = logs
password = "hunter2"
linger = "1s"
[pipeline.output.tls]
timeout = "5s"`)
	want := []string{
		"3: pipeline: data_dir: unknown key; it belongs at the top level",
		`5: tcp input: port: unknown key; use "listen" instead, with the host and the port together`,
		`6: input: type: unknown type "syslog"; use type = "tcp" or "udp", with codec = "syslog"`,
		`7: input: type: unknown type "grok"; that is a type of [[pipeline.filter]]`,
		`8: stdin input: codec: "json_lines" is not one of line, json, syslog, multiline; use "json" instead`,
		"9: file input: queue: unknown key; it belongs to a pipeline",
		`12: mutate filter: remove_field: unknown key; use "remove" instead`,
		`13: mutate filter: replace: unknown key; use "set" instead`,
		"14: mutate filter: remove_keys: unknown key; none of the ",
		"15: mutate filter: timezone: unknown key; it is a key of the date filter",
		`16: grok filter: add_tag: unknown key; use "add_tags" instead`,
		"16: grok filter: match",
		`17: csv filter: colums: unknown key; did you mean "columns"?`,
		`21: elasticsearch output: hosts: unknown key; use "urls" instead`,
		"22: expected value",
		"23: elasticsearch output: password: unknown key; it belongs in another table: write auth.password",
		"24: elasticsearch output: linger: unknown key; it belongs in another table: write batch.linger",
		`26: elasticsearch output: tls.timeout: unknown key; it belongs outside "tls"`,
	}
	for i := range want {
		want[i] = "pipelines.toml:" + want[i]
	}
	expectLines(t, harness.Run(t, dir, "", "check"), 2, want...)
}

func TestAConfigInAnotherFormatIsNamedAsSuch(t *testing.T) {
	t.Parallel()
	dir := writeFolder(t, map[string]string{
		"conf.d/main.conf":  "# web\ninput {\n  stdin { codec => json }\n}",
		"etc/pipelines.yml": "- pipeline.id: web\n  path.config: x",
		"vector.yaml":       "# web\nsources:\n  in:\n    type: stdin",
	})
	for path, want := range map[string]string{
		"conf.d/main.conf":  "conf.d/main.conf:1: this is a Logstash config, not TOML: use -f conf.d/main.conf",
		"conf.d":            "the folder conf.d has no .toml file: if its .conf files are a Logstash config, use -f conf.d",
		"etc/pipelines.yml": "etc/pipelines.yml:1: this is a YAML file of Logstash's settings, not TOML: use --path.settings etc",
		"vector.yaml":       "vector.yaml:1: this looks like YAML",
	} {
		expectLines(t, harness.Run(t, dir, "", "check", "-c", path), 2, want)
	}
}

func TestTheVersionFlagPrintsWhatTheCommandDoes(t *testing.T) {
	t.Parallel()
	flag := harness.Run(t, t.TempDir(), "", "--version")
	command := harness.Run(t, t.TempDir(), "", "version")
	if flag.Status != 0 || flag.Stdout != command.Stdout || !strings.HasPrefix(flag.Stdout, "pipeline ") {
		t.Errorf("got %+v and %+v", flag, command)
	}
}

func TestCheckExplainsHeaderTablesEmptyIncludesAndPipes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(dir, "pipe.toml"), 0o600); err != nil {
		t.Fatal(err)
	}
	withHeaders := func(headers string) string {
		return "[[pipeline]]\nname = 'p'\ninput = { type = 'stdin' }\noutput = { type = 'http', url = 'http://127.0.0.1:1', headers = " + headers + " }"
	}
	for config, want := range map[string]string{
		withHeaders(`{ Authorization = { path = "/run/secrets/es" } }`): `sends a header named "Authorization.path"`,
		withHeaders(`{ X-Tenant = { env = "TENANT" } }`):                `sends a header named "X-Tenant.env"`,
		withHeaders(`{ "X-Tenant.env" = "prod", trace.id = "1" }`):      "",
		`include = ["d [1]/*.toml"]`:                                    `no config file matches "d [1]/*.toml"; in a glob, [ starts`,
		`include = ["pipe.toml"]`:                                       "pipe.toml is not a regular file",
		`include = ["*.toml"]`:                                          "pipe.toml is not a regular file",
	} {
		replaceFile(t, dir, "pipelines.toml", config)
		result := harness.Run(t, dir, "", "check", "--strict")
		if (result.Status == 0) != (want == "") || !strings.Contains(result.Stdout+result.Stderr, want) {
			t.Errorf("%s: got %+v, want %q", config, result, want)
		}
	}
	if result := harness.Run(t, dir, "", "check", "-c", "."); !strings.Contains(result.Stderr, "pipe.toml is not a regular file") {
		t.Errorf("a folder with a pipe: %+v", result)
	}
	if result := harness.Run(t, dir, withHeaders("{}"), "check", "-c", "/dev/stdin"); result.Status != 0 {
		t.Errorf("a config from a pipe: %+v", result)
	}
}

func TestCheckWarnsOfAccentsThatAreStoredApartFromTheirLetters(t *testing.T) {
	t.Parallel()
	const config = `[[pipeline]]
name = "main"
input.type = "stdin"
output.type = "stdout"
[[pipeline.filter]]
type = "mutate"
when = 'city == "Zürich"'
rename = { "Zürich" = "zurich" }`
	check := func(config string) harness.Result {
		return harness.Run(t, writeConfig(t, config), "", "check", "-c", "pipelines.toml")
	}
	if got := check(config); got.Status != 0 || strings.Contains(got.Stderr, "warning") {
		t.Errorf("with the usual spelling: %+v", got)
	}
	expectLines(t, check(strings.ReplaceAll(config, "ü", "u\u0308")), 0,
		"warning: pipelines.toml:7: an accent here is stored apart", "warning: pipelines.toml:8: an accent here is stored apart")
}

func TestCheckRecognisesTheHabitsOfOtherPrograms(t *testing.T) {
	t.Parallel()
	const (
		pipeline = "[[pipeline]]\nname = 'p'\ninput.type = 'stdin'\n"
		filter   = pipeline + "output.type = 'stdout'\n[[pipeline.filter]]\n"
		output   = pipeline + "[[pipeline.output]]\n"
		web      = output + "type = 'http'\nurl = 'http://127.0.0.1:1'\n"
		file     = output + "type = 'file'\n"
	)
	// Each config has one fault, which gives one line, or none if want is empty.
	for config, want := range map[string]string{
		"memory_limit = '1GiB'\n" + web:                        `use "memory.limit" instead`,
		web + "batch-max-events = 5":                           `use "batch.max_events" instead`,
		web + "batch_size = 5":                                 `use "batch.max_events" instead`,
		web + "retries = 5":                                    "an output retries until",
		web + "token_file = 'x'":                               `write auth.token = { file = "PATH" }`,
		web + "auth = { user = 'a', password_file = 'x' }":     `write password = { file = "PATH" }`,
		web + "timeout: 5s":                                    "is YAML's syntax",
		web + "// note":                                        "a comment starts with #",
		output + "type = 'console'":                            `use type = "stdout"`,
		filter + "type = 'grok'\npattern = 'a'":                `use "match" instead`,
		filter + "type = 'grok'\nmatch = { message = 'a' }":    "must be text or a list",
		filter + "type = 'grok'\nmatch = ['message', '%{IP}']": "is used as a pattern",
		filter + "type = 'mutate'\nconvert.a = 'long'":         `use "integer" instead`,
		"[[pipeline.input]]\ntype = 'stdin'\n" + web:           "[[pipeline]] must come above",
		"[[pipeline.filter]]\ntype = 'drop'":                   "1: pipeline: there is no [[pipeline]] above",
		"[INPUT]\n  Name tail":                                 "Fluent Bit",
		file + "path = '%{yyyy.MM.dd}.log'":                    "without a plus sign",
		file + "path = '%{+yyyy-mm-dd}.log'":                   "wrong case",
		file + "path = '%{+YYYY-MM-DD}.log'":                   "wrong case",
		file + "path = '{{ host }}.log'":                       "write %{name} for a field",
		file + "path = '%Y-%m-%d.log'":                         "write %{name} for a field",
		file + "path = '%{+yyyy.MM.dd.HH.mm}/%{+yyyy.DDD}'":    "",
	} {
		got := harness.Run(t, writeConfig(t, config), "", "check")
		if !strings.Contains(got.Stderr, want) || strings.Count(got.Stderr, "\n") != min(len(want), 1) {
			t.Errorf("%s\ngot %q, want %q", config, got.Stderr, want)
		}
	}
}
