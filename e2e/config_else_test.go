package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestElseTakesWhatTheConditionsBeforeItLeft(t *testing.T) {
	t.Parallel()
	dir := writeConfig(t, `admin.listen = ""
[[pipeline]]
name = "main"
input = { type = "stdin", codec = "json" }
filter = [
  { when = 'n == 1', type = "mutate", set = { n = 2, message = "one" } },
  { else = true, when = 'n <= 2', then = { type = "mutate", set.message = "two" } },
  { else = true, when = 'n <= 3', type = "mutate", set.message = "three" },
  { else = true, type = "mutate", set.message = "many" },
  { type = "mutate", set.message = "%{message}!" },
]
output = [
  { name = "a", type = "file", path = "a", codec = "line", when = 'lower(level) == "error"' },
  { name = "all", type = "file", path = "all", codec = "line" },
  { name = "b", type = "file", path = "b", codec = "line", when = 'message == "two!"' },
  { name = "c", type = "file", path = "c", codec = "line", else = true, when = 'n <= 3' },
  { name = "rest", type = "file", path = "rest", codec = "line", else = true },
]`)
	// Without a level, the condition of a fails. Such events must still reach an else.
	if got := harness.Run(t, dir, `{"n":1,"level":"ERROR"}`+"\n"+`{"n":2}`+"\n"+`{"n":3}`+"\n"+`{"n":4}`, "run"); got.Status != 0 {
		t.Fatalf("%+v", got)
	}
	for name, want := range map[string]string{"a": "one!\n", "b": "two!\n", "c": "three!\n", "rest": "many!\n", "all": "one!\ntwo!\nthree!\nmany!\n"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s has %q, want %q: %v", name, got, want, err)
		}
	}
}

func TestAnElseWithNothingToFollowIsRefused(t *testing.T) {
	t.Parallel()
	dir := writeConfig(t, `[[pipeline]]
name = "main"
input.type = "stdin"
filter = [
  { else = true, type = "drop" },
  { when = 'a', then.type = "drop", else.type = "json" },
  { else = true, type = "drop" },
  { when = 'a', type = "drop", else.type = "json" },
  { else = 'a > 1', type = "drop" },
]
output = { type = "stdout", else = true }`)
	expectLines(t, harness.Run(t, dir, "", "check"), 2,
		"pipelines.toml:5: filter: else: the filter just before this one must have a `when`",
		"pipelines.toml:7: filter: else: the group just before this one has its own `else`",
		"pipelines.toml:8: filter: else: only a group",
		"pipelines.toml:9: filter: else: must be true or false",
		"pipelines.toml:11: output: else: needs an output with a `when` above it")
}
