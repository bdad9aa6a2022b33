package e2e

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestLinesThatEndInCarriageReturnsAreOneEventWithAWarning(t *testing.T) {
	t.Parallel()
	dir := writeConfig(t, strings.Replace(stdinToStdout, `"line"`, `"json"`, 1))
	for _, command := range [][]string{
		{"try", "-c", "pipelines.toml", "--codec", "line"},
		{"run", "-c", "pipelines.toml"},
	} {
		for text, want := range map[string]int{"one\rtwo\r": 1, "one\rtwo\r\n": 1, "one\rtwo\n": 0, "one\rtwo\r\nthree\r\n": 0} {
			result := harness.Run(t, dir, text, command...)
			if !strings.Contains(result.Stdout, `"message":"one\rtwo"`) {
				t.Errorf("%s of %q printed %s", command[0], text, result.Stdout)
			}
			if got := strings.Count(result.Stderr, "but no line feed"); got != want {
				t.Errorf("%s of %q gave %d warnings, want %d:\n%s", command[0], text, got, want, result.Stderr)
			}
		}
	}
}

func TestTryDropsEmptyLinesAsTheLineCodecDoes(t *testing.T) {
	t.Parallel()
	dir := writeConfig(t, strings.Replace(stdinToStdout, `"line"`, `"json"`, 1))
	for _, command := range [][]string{
		{"try", "-c", "pipelines.toml", "--codec", "line"},
		{"run", "-c", "pipelines.toml"},
	} {
		result := harness.Run(t, dir, "\none\r\n\r\n \n\n", command...)
		if strings.Count(result.Stdout, "\n") != 2 || !strings.Contains(result.Stdout, `"message":" "`) {
			t.Errorf("%s printed %s", command[0], result.Stdout)
		}
	}
}

func TestTryFollowsAByteOrderMarkAsTheCodecsDo(t *testing.T) {
	t.Parallel()
	dir := writeConfig(t, stdinToStdout)
	for text, want := range map[string]string{
		"\xFF\xFEa\x00\r\x00\n\x00\xE9\x00\r\x00\n\x00": `"message":"é"}`,
		"\xFE\xFF\x00a\x00\n\x00\xE9":                   `"message":"é"}`,
		"\uFEFFa\n\xE9\n":                               `"message":"\\xE9","tags":["_charsetfailure"]}`,
	} {
		got := harness.Run(t, dir, text, "try", "-c", "pipelines.toml", "--codec", "line").Stdout
		if strings.Count(got, "\n") != 2 || !strings.Contains(got, `"message":"a"}`) || !strings.Contains(got, want) {
			t.Errorf("%q gave %s", text, got)
		}
	}
}
