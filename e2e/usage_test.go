package e2e

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestAWrongCommandLineIsToldWhatToWrite(t *testing.T) {
	t.Parallel()
	dir := writeFolder(t, map[string]string{"conf.d/a.toml": "[[pipeline]]"})
	for line, want := range map[string]string{
		"dlq list":                "PIPELINE is missing: write pipeline dlq list PIPELINE",
		"seek web --to latest":    "OUTPUT is missing: write pipeline seek PIPELINE OUTPUT --to",
		"wal inspect":             "DIR is missing",
		"plugin check":            "COMMAND is missing",
		"dlq purge web search":    "write --output search",
		"wal dump a b":            `unexpected argument "b": write pipeline wal dump DIR`,
		"dlq lst":                 "choose from list, purge, replay",
		"run web.toml":            "write -c web.toml",
		"check web.conf":          "write -f web.conf",
		"assess conf.d":           "write -f conf.d",
		"try -c a.toml today.log": "write < today.log",
		"check -c a.toml b.toml":  "-c takes one path",
		"check -f a.conf b.conf":  "-f takes one path",
		"check -c conf.d/*.toml":  "-c takes no glob",
		"check -f conf.d":         "for a TOML config, use -c",
		"check":                   "name a TOML config with -c, or a Logstash config with -f",
	} {
		got := harness.Run(t, dir, "", strings.Fields(line)...)
		if got.Status != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: got %+v, want %q", line, got, want)
		}
	}
}

func TestTrySaysOnceThatALineIsNotJSON(t *testing.T) {
	t.Parallel()
	dir := writeConfig(t, "[[pipeline]]\nname = 'web'")
	const advice = "line 2 is not a JSON object"
	got := harness.Run(t, dir, "{}\nGET /\nGET /cart\n", "try", "--trace")
	if got.Status != 0 || !strings.Contains(got.Stderr, advice) || strings.Count(got.Stderr, "--codec line") != 1 {
		t.Errorf("text as JSON: %+v", got)
	}
	if got := harness.Run(t, dir, "GET /\n", "try", "--codec", "line"); got.Stderr != "" {
		t.Errorf("text as lines: %+v", got)
	}
}
