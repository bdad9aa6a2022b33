package syntax

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/config"
)

const sample = `# a comment
input { tcp { port => 5000 codec => multiline { pattern => '^\s' } } }
filter {
  if [a][0] == "x" and !([b] =~ /\/y/) or "t" not in [tags] {
    mutate { add_field => { "k" => "two
lines" n => -1.50 } add_tag => ["p", 007] }
  } else if [n] in [1, 2] { drop {} } else { }
}
output { stdout {} }`

func parse(text string) (*Config, error) { return Parse([]File{{"a.conf", text}}, false) }

func TestAConfigParsesTheSameHoweverItWasSaved(t *testing.T) {
	want, err := parse(sample)
	if err != nil {
		t.Fatal(err)
	}
	mutate := want.Filters[0].Branches[0].Body[0].Plugin
	if got := inspectEntries(mutate.Options); got != `{"add_field"=>{"k"=>"two\nlines", "n"=>-1.5}, "add_tag"=>["p", 7]}` {
		t.Errorf("the options are %s", got)
	}
	for name, text := range map[string]string{
		"a byte order mark": "\ufeff" + sample,
		"CRLF":              strings.ReplaceAll(sample, "\n", "\r\n"),
		"a last newline":    sample + "\n",
	} {
		if got, err := parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("with %s: %v, or another config", name, err)
		}
	}
}

func TestABlockMayEndInAnotherFile(t *testing.T) {
	c, err := Parse([]File{{"1.conf", "filter {\nif [a] { # no newline"}, {"empty.conf", ""}, {"2.conf", "\n\ndrop {} } }"}}, false)
	if err != nil {
		t.Fatal(err)
	}
	branch := c.Filters[0].Branches[0]
	if got := fmt.Sprint(branch.Position, " ", branch.Body[0].Plugin.Position); got != "1.conf:2 2.conf:3" {
		t.Errorf("the positions are %s", got)
	}
}

func TestEscapesAreReplacedOnlyOnRequest(t *testing.T) {
	for escapes, want := range map[bool]string{false: `a\n\"\d`, true: "a\n\"\\d"} {
		c, err := Parse([]File{{"a.conf", `filter { f { o => "a\n\"\d" } }`}}, escapes)
		if err != nil || c.Filters[0].Plugin.Options[0].Value.Text != want {
			t.Errorf("with escapes %v: %v, or not %q", escapes, err, want)
		}
	}
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"filtre {}":                                `a.conf:1: expected input, filter or output, and found "filtre"`,
		"filter {\n\nmutate {\n":                   `a.conf:3: what opens here has no closing "}"`,
		"filter { f {\no => 'x } }":                `a.conf:2: the text that opens here has no closing '`,
		"filter { f { o => 1\np = 2 } }":           `a.conf:2: expected "=>", and found "="`,
		"filter { f { o => 'a' 'secret' 'b' } }":   `found quoted text`,
		"filter { f { o => { a => 1, b => 2 } } }": `no comma between entries`,
		"filter { f { o => ${X} } }":               `a variable must be in quotes`,
		"filter { f {}\nelse {} }":                 `a.conf:2: this else follows no if`,
		"filter { if [a] == true {} }":             `expected a [field], quoted text, a number or a list, and found "true"`,
		"filter { if [a] && [b] {} }":              `expected an operator or {`,
		"filter { f {\no => 'caf\xe9' } }":         `a.conf:2: this text is not UTF-8`,
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAConfigPastALimitIsRefused(t *testing.T) {
	const deep = 1 << 20 // which would overflow the stack if anything went on
	nests := fmt.Sprintf("nest at most %d deep", MaxDepth)
	for name, c := range map[string]struct{ text, want string }{
		"ifs":       {"filter {" + strings.Repeat("if [a] {", deep), nests},
		"lists":     {"filter { f { o => " + strings.Repeat("[", deep), nests},
		"hashes":    {"filter { f { o => " + strings.Repeat("{a=>", deep), nests},
		"codecs":    {"filter { f { o => " + strings.Repeat("c{o=>", deep), nests},
		"brackets":  {"filter { if " + strings.Repeat("!(", deep), nests},
		"terms":     {"filter { if [a]" + strings.Repeat(" or [a]", MaxParts), "terms in one condition"},
		"branches":  {"filter { if [a] {}" + strings.Repeat(" else if [a] {}", MaxParts), "branches in one if"},
		"options":   {"filter { f {" + strings.Repeat(" o => 1", MaxParts+1), "options in one plugin"},
		"all parts": {"filter {" + strings.Repeat("f{}", MaxNodes), "plugins, branches and values"},
		"size":      {strings.Repeat(" ", MaxSize+1), "at most 16 MiB"},
	} {
		if _, err := parse(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample, uint(40), true)
	f.Add(`filter { if "a" in [b] xor [[c]][d] { f { "o" => [[], {}] } } }`, uint(0), false)
	f.Fuzz(func(t *testing.T, text string, cut uint, escapes bool) {
		at := int(cut % uint(len(text)+1))
		files := map[string]string{"1": text[:at], "2": text[at:]}
		c, err := Parse([]File{{"1", files["1"]}, {"2", files["2"]}}, escapes)
		if (c == nil) == (err == nil) {
			t.Fatalf("got %v and %v", c, err)
		}
		if err == nil {
			return
		}
		fault, ok := errors.AsType[config.Diagnostic](err)
		file, named := files[fault.Position.File]
		if !ok || !named || fault.Position.Line < 1 || fault.Position.Line > strings.Count(file, "\n")+1 {
			t.Fatalf("the fault is not on a line of a file: %v", err)
		}
	})
}
