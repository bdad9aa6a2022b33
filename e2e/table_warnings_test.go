package e2e

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// expectWarning checks that `check` and a start both accept a config, and give the warning once.
func expectWarning(t *testing.T, dir, want string) {
	t.Helper()
	for _, command := range []string{"check", "run"} {
		result := harness.Run(t, dir, "", command, "-c", "pipelines.toml")
		said := strings.ReplaceAll(result.Stdout+result.Stderr, `\"`, `"`)
		if result.Status != 0 || strings.Count(said, want) != 1 {
			t.Errorf("%s exited with %d, and should say %q once:\n%s", command, result.Status, want, said)
		}
	}
}

func withFilter(t *testing.T, filter string) (dir string) {
	return writeConfig(t, stdinToStdout+"filter = [{ "+filter+" }]")
}

func withLogstashFilter(t *testing.T, filter string) (dir string) {
	dir = writeConfig(t, "admin.listen = ''\n"+logstashRelayTOML)
	replaceFile(t, dir, "p.conf", "input { stdin {} } output { stdout { codec => json_lines } } filter { "+filter+" }")
	return dir
}

func TestAColumnThatAnotherOverwritesIsWarnedOf(t *testing.T) {
	t.Parallel()
	const want = `columns: column 1, "a", is overwritten by column 3, "a"`
	expectWarning(t, withFilter(t, "type = 'csv', columns = ['a', 'b', 'a']"), want)
	expectWarning(t, withLogstashFilter(t, `csv { columns => ["a", "b", "[a]"] }`), want)
}

func TestAHeaderRowThatRepeatsANameIsWarnedOf(t *testing.T) {
	t.Parallel()
	dir := withLogstashFilter(t, "csv { autodetect_column_names => true }")
	for header, want := range map[string]int{"a,b,a": 1, "column2,,a": 1, "b,,a": 0} {
		result := harness.Run(t, dir, header+"\n1,2,3\n", "run", "-c", "pipelines.toml")
		if strings.Count(result.Stderr, "the header row repeats a name") != want || !strings.Contains(result.Stdout, `"a":"3"`) {
			t.Errorf("%s gave %s%s", header, result.Stdout, result.Stderr)
		}
	}
}

func TestAnEmptyDictionaryIsWarnedOf(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{"empty.csv": "", "blank.csv": "\uFEFF\r\n,\r\n", "d.yaml": "# none\n", "d.json": "{}"} {
		dir := withFilter(t, "type = 'translate', field = 'a', dictionary_file = '"+name+"'")
		replaceFile(t, dir, name, text)
		expectWarning(t, dir, name+" has no entries")

		dir = withLogstashFilter(t, `translate { source => "a" dictionary_path => "`+name+`" }`)
		replaceFile(t, dir, name, text)
		expectWarning(t, dir, name+" has no entries")
	}
	expectWarning(t, withLogstashFilter(t, `translate { source => "a" }`), "dictionary: has no entries")
}

func TestADictionaryKeyWithAnInvisibleCharacterIsWarnedOf(t *testing.T) {
	t.Parallel()
	dir := withFilter(t, "type = 'translate', field = 'a', dictionary_file = 'd.csv'")
	for _, key := range []string{"New\u00A0York", "Oslo\u200B", "\uFEFFOslo"} {
		replaceFile(t, dir, "d.csv", "Zürich,a\u00A0b\nx"+key+",c\n")
		expectWarning(t, dir, "has a no-break or zero-width space")
	}
	replaceFile(t, dir, "d.csv", "Zürich,a\u00A0b\n")
	if result := harness.Run(t, dir, "", "check", "--strict", "-c", "pipelines.toml"); result.Status != 0 {
		t.Errorf("ordinary keys gave %s%s", result.Stdout, result.Stderr)
	}
}
