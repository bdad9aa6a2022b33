package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pipeline/pipeline/e2e/harness"
)

const variantConfig = `admin.listen = ""
memory.limit = "64MiB"

[[pipeline]]
name = "web"
queue = "wal"

[[pipeline.input]]
type = "stdin"
codec = "json"

[[pipeline.filter]]
type = "mutate"
add_tags = ["7"]
set = { note = """a
b""" }

[[pipeline.output]]
type = "stdout"
codec = "json"
fields = ["n", "note", "tags"]
batch = { max_events = 100, linger = "1ms" }
`

func runVariant(t *testing.T, config, events string) harness.Result {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "pipelines.toml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return harness.Run(t, dir, events, "run")
}

func savedWith(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func savedAsUTF16(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")) // the text is valid
		return encoded
	}
}

// editorVariants change how a file is saved, and not what it says.
func editorVariants() map[string]func(string) string {
	return map[string]func(string) string{
		"plain":            savedWith(),
		"BOM":              func(text string) string { return "\ufeff" + text },
		"CRLF":             savedWith("\n", "\r\n"),
		"BOM and CRLF":     func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16LE":         savedAsUTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":         savedAsUTF16(unicode.BigEndian, unicode.UseBOM),
		"no final newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
		"blank lines":      func(text string) string { return "\n\n" + text + "\n\n" },
	}
}

func TestConfigVariantsMeanTheSame(t *testing.T) {
	t.Parallel()
	variants := editorVariants()
	variants["tabs"] = savedWith(" = ", "\t=\t", "\ntype", "\n\ttype")
	variants["trailing spaces"] = savedWith("\"\n", "\"  \n", "]\n", "] \t\n")
	variants["other letter case"] = savedWith(`"json"`, `"JSON"`, `"stdin"`, `"Stdin"`, `"wal"`, `"WAL"`, "64MiB", "64mb", "1ms", "1MS")
	variants["spaces inside a value"] = savedWith(`"json"`, `"json "`, `"stdout"`, `" stdout"`, "64MiB", "64 MiB")
	variants["single brackets"] = savedWith("[[", "[", "]]", "]")
	variants["a number for a string"] = savedWith(`"7"`, "7", `"web"`, "2024")
	variants["a string for a number"] = savedWith("100", `"100"`)
	for name, save := range variants {
		const want = `{"n":1,"note":"a\nb","tags":["7"]}` + "\n"
		if got := runVariant(t, save(variantConfig), `{"n":1,"other":2}`); got.Status != 0 || got.Stdout != want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestConfigVariantsThatCouldBeMisreadAreRefusedByCause(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		save        func(string) string
		line, cause string
	}{
		{savedAsUTF16(unicode.LittleEndian, unicode.IgnoreBOM), "1", "UTF-16"},
		{savedWith(`"web"`, "“web”"), "5", "typographic quotes"},
		{savedWith("name =", "name\u00a0="), "5", "no-break space"},
		{savedWith(`"web"`, "web"), "5", "quotes"},
		{savedWith(`"web"`, "\"caf\xe9\""), "5", "UTF-8"},
		{savedWith("queue =", "Queue ="), "6", `did you mean "queue"`},
		{savedWith(`"7"`, "1.10"), "14", "put the number in quotes"},
		{savedWith(`"7"`, `"C:\logs"`), "14", "single quotes"},
		{savedWith(`"1ms"`, "5"), "22", "a number and a unit"},
		{savedWith(`"64MiB"`, "64"), "2", "at least 64MiB"},
		{savedWith("[[pipeline.output]]", "[[pipeline.outputs]]"), "18", `did you mean "output"`},
		{savedWith("[[pipeline.output]]", "[[output]]"), "18", "output: unknown key"},
		{func(text string) string { return text + "[pipeline]\n" }, "23", "double brackets"},
	} {
		got := runVariant(t, c.save(variantConfig), "")
		if got.Status != 2 || !slices.ContainsFunc(strings.Split(got.Stderr, "\n"), func(line string) bool {
			return strings.HasPrefix(line, "pipelines.toml:"+c.line+":") && strings.Contains(line, c.cause)
		}) {
			t.Errorf("want %q on line %s, got %+v", c.cause, c.line, got)
		}
	}
}

func TestEventFileVariantsGiveTheSameEvents(t *testing.T) {
	t.Parallel()
	const first, second = "café\t☕ 𝄞 ", "Ċ second" // in UTF-16, Ċ holds the byte of a newline
	messages := func(codec, events string) (got []string) {
		t.Helper()
		result := runVariant(t, `admin.listen = ""
pipeline = { name = "p", input = { type = "stdin", codec = "`+codec+`" }, output = { type = "stdout" } }`, events)
		for line := range strings.Lines(result.Stdout) {
			var e struct {
				Message string
				Tags    []string
			}
			if err := json.Unmarshal([]byte(line), &e); err != nil || result.Status != 0 {
				t.Fatalf("%v in %+v", err, result)
			}
			got = append(append(got, e.Message), e.Tags...)
		}
		return got
	}
	object := func(message string) string { return `{"message":"` + strings.ReplaceAll(message, "\t", `\t`) + `"}` }
	for name, save := range editorVariants() {
		for codec, events := range map[string]string{"line": first + "\n" + second + "\n", "json": "\t" + object(first) + "  \n" + object(second) + "\n"} {
			if got := messages(codec, save(events)); !slices.Equal(got, []string{first, second}) {
				t.Errorf("%s as %s gives %q", codec, name, got)
			}
		}
	}
	for _, c := range []struct{ codec, events, tag string }{
		{"line", "caf\xe9\n", "_charsetfailure"},
		{"json", "{'message': 1}\n", "_jsonparsefailure"},
		{"json", savedAsUTF16(unicode.LittleEndian, unicode.IgnoreBOM)(object("plain")), "_jsonparsefailure"},
	} {
		if got := messages(c.codec, c.events); !slices.Contains(got, c.tag) {
			t.Errorf("%q gives %q, without %s", c.events, got, c.tag)
		}
	}
}
