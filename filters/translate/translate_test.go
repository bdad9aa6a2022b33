package translate

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestLookups(t *testing.T) {
	const codes = "field = 'a'\ndictionary = { 200 = 'OK', '1.5' = { x = [1] } }\n"
	filtertest.Check(t, Spec(), []filtertest.Case{
		{Name: "a field is translated in place, as text", Settings: codes + "add_tags = 't'", In: `{"a":200}`, Want: `{"a":"OK","tags":["t"]}`},
		{Name: "values have any type", Settings: codes + "target = 'b'", In: `{"a":["1.5",200]}`, Want: `{"a":["1.5",200],"b":{"x":[1]}}`},
		{Name: "a miss changes nothing", Settings: codes + "add_tags = 't'", In: `{"a":1}`, Want: `{"a":1}`},
		{Name: "without a fallback", Settings: codes + "fallback = 'no %{a}'", In: `{"a":1}`, Want: `{"a":"no 1"}`},
		{Name: "a target that exists stays", Settings: codes + "target = 'b'", In: `{"a":200,"b":1}`, Want: `{"a":200,"b":1}`},
		{Name: "unless overridden", Settings: codes + "target = 'b'\noverride = true", In: `{"a":200,"b":1}`, Want: `{"a":200,"b":"OK"}`},
		{Name: "a list keeps its positions", Settings: codes + "iterate = true", In: `{"a":[1,200]}`, Want: `{"a":[null,"OK"]}`},
		{Name: "a blocked target is tagged", Settings: codes + "target = 'a.b'", In: `{"a":200}`, Want: `{"a":200,"tags":["_translatefailure"]}`},
		{Name: "the first pattern counts", Settings: "field = 'a'\nregex = true\ndictionary = { '^5' = 1, '0' = 2, '.' = 3 }", In: `{"a":404}`, Want: `{"a":2}`},
	})
}

func withFile(t *testing.T, name, text string) (path, settings string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	write(t, path, text)
	return path, "field = 'message'\ndictionary_file = " + strconv.Quote(path)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestEveryFileFormatIsRead(t *testing.T) {
	for name, text := range map[string]string{
		"a.csv":     "\uFEFFx,y\r\n010,\"a, b\"\r\n",
		"utf16.csv": "\xff\xfe" + strings.Join(strings.Split(`010,"a, b"`, ""), "\x00") + "\x00",
		"a.json":    "{\n\"010\": \"a, b\"\n}",
		"a.YML":     "# codes\nx: {y: 1}\n010: a, b\n",
	} {
		_, settings := withFile(t, name, text)
		filtertest.Check(t, Spec(), []filtertest.Case{{Name: name, Settings: settings, In: "010", Want: `{"message":"a, b"}`}})
	}
}

func TestAReloadReadsTheFileUnlessItIsWrong(t *testing.T) {
	path, settings := withFile(t, "a.csv", "a,old")
	filter := settingstest.Build(t, Spec(), settings)
	for _, text := range []string{"a,new", "a"} {
		write(t, path, text)
		if err := filter.(sdk.Reloader).Reload(); (err != nil) != (text == "a") {
			t.Errorf("%q: %v", text, err)
		}
		if got := filtertest.Run(t, filter, "a"); got != `{"message":"new"}` {
			t.Errorf("%q: %s", text, got)
		}
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	refusals := map[string]string{
		"field = 'a'": "give either",
		"field = 'a'\nregex = true\ndictionary = { '(' = 1 }": "dictionary.(: the key",
	}
	for _, c := range [][3]string{
		{"a.txt", "", "must end in"},
		{"a.csv", "a,b\nc", "line 2"},
		{"a.json", "{\n\"a\" 1}", "line 2"},
		{"a.csv", "a,b\ncaf\xe9,c", "a.csv:2: this line is not UTF-8"},
		{"a.csv", "a\x00,\x00b\x00", "a.csv:1: this line is not UTF-8 text: it has a NUL byte, as UTF-16 without a byte order mark"},
		{"a.yaml", "\x00\xe9\x00:\x00 \x00b", "a.yaml:1: this line is not UTF-8 text: it has a NUL byte"},
		{"a.csv", "a,b\n\x00\x00\x00", "a.csv:2: this line is not UTF-8 text: it has a NUL byte"},
		{"a.json", "[]", "one JSON object"},
		{"a.json", "\n", "a.json: it is empty"},
		{"a.yaml", "- a", "key: value"},
		{"a.csv", strings.Repeat("a", edit.MaxFileSize+1), "larger than 4MiB"},
	} {
		_, settings := withFile(t, c[0], c[1])
		refusals[settings] = c[2]
	}
	filtertest.CheckRefusals(t, Spec(), refusals)
}

func TestALookupAllocatesNothing(t *testing.T) {
	filtertest.CheckNoAllocations(t, Spec(), "field = 'a'\ndictionary = { 200 = 'OK' }", `{"a":200}`)
}
