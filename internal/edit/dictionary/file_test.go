package dictionary

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/internal/lang/regex"
)

func load(t *testing.T, name, text string) (*Dictionary, error) {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, Options{})
}

func TestYAMLInPiecesIsWhatTheLibraryReadsWhole(t *testing.T) {
	var text strings.Builder
	text.WriteString("# hosts\n---\nbase: &base {zone: a}\nname: &name first\n")
	for i := range 700 {
		fmt.Fprintf(&text, "a%d: *name\nb%[1]d:\n- x\n- y\nc%[1]d: |\n  one\n\n  two\n# note\nd%[1]d: \"one\ne: two\"\nf%[1]d:\n  <<: *base\n  n: %[1]d\n? g%[1]d\n: [1,\n2]\n", i)
		if i%200 == 0 {
			fmt.Fprintf(&text, "h%d: &name again%[1]d\n", i)
		}
	}
	var want map[string]any
	if err := yaml.Unmarshal([]byte(text.String()), &want); err != nil {
		t.Fatal(err)
	}
	d, err := load(t, "d.yaml", text.String())
	if err != nil || d.count != len(want) || text.Len() < 4*pieceSize {
		t.Fatalf("%v; or the dictionary is not that of %d entries in several pieces", err, len(want))
	}
	for key, value := range want {
		if got := d.Find([]byte(key), nil); !reflect.DeepEqual(got.Any(), value) {
			expected, _ := json.Marshal(value)
			t.Fatalf("%s is %s, want %s", key, got, expected)
		}
	}
}

func TestYAMLKeepsEveryDocumentAndTheTextOfDatesAndKeys(t *testing.T) {
	d, err := load(t, "d.yaml", "a: 2024-01-02\n---\n---\nb: {404: x}\n")
	if err != nil {
		t.Fatal(err)
	}
	if a, b := d.Find([]byte("a"), nil), d.Find([]byte("b"), nil); a.String() != "2024-01-02" || b.String() != `{"404":"x"}` {
		t.Errorf("a is %s and b is %s", a, b)
	}
}

func hosts(indent string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%s\"10.0.%d.%d\": host%d\n", indent, i>>8, i&255, i)
	}
	return text.String()
}

func TestAMistakeFarIntoYAMLNamesItsLine(t *testing.T) {
	for _, lines := range []int{2, 3000} {
		_, err := load(t, "d.yaml", hosts("", lines)+"a: b: c\n"+hosts("", 2000))
		if want := fmt.Sprintf("line %d:", lines+1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestADictionaryIsCompactAndShared(t *testing.T) {
	for _, indent := range []string{"", "  "} {
		text := hosts(indent, 20_000)
		first, err := load(t, "a.yaml", text)
		if err != nil {
			t.Fatal(err)
		}
		if asset := first.Assets()[0]; asset.Size > len(text)*3/2 || asset.Loading > 5*len(text) {
			t.Errorf("%d bytes take %d, and %d more to load", len(text), asset.Size, asset.Loading)
		}
		if second, _ := load(t, "b.yaml", text); second != first {
			t.Error("the same text was loaded twice")
		}
	}
}

func TestAccentsMatchHoweverTheyAreSaved(t *testing.T) {
	const joined, apart = "caf\u00e9", "cafe\u0301"
	for _, options := range []Options{{}, {Regex: true}, {Dialect: Logstash}} {
		for _, saved := range []string{joined, apart} {
			path := filepath.Join(t.TempDir(), "d.csv")
			if err := os.WriteFile(path, []byte(saved+",found\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			d, err := Load(path, options)
			if err != nil {
				t.Fatal(err)
			}
			for _, key := range []string{joined, apart, "cafe"} {
				want := key == saved || key != "cafe" && options.Dialect == Native
				if got := d.Find([]byte(key), new(regex.Matcher)).Exists(); got != want {
					t.Errorf("%+v: looking for %+q among %+q gave %t", options, key, saved, got)
				}
			}
		}
	}
}

func TestLookingForASCIIAllocatesNothing(t *testing.T) {
	d, err := load(t, "d.csv", "caf\u00e9,1\ntea,2\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range [][]byte{[]byte("tea"), []byte("water")} {
		if n := testing.AllocsPerRun(10, func() { d.Find(key, nil) }); n > 0 {
			t.Errorf("%s: %v allocations", key, n)
		}
	}
}

func TestAKeyThatMatchesAsWrittenWins(t *testing.T) {
	for options, entries := range map[Options][][3]string{ // key, value, text
		{}:            {{"\uF900", "compatible", "\uF900"}, {"\u8C48", "unified", "\u8C48"}, {"\u00e9", "joined", "\u00e9"}, {"e\u0301", "apart", "e\u0301"}},
		{Regex: true}: {{"^cafe", "coffee", "cafe\u0301"}, {"^z\u00fc", "town", "zu\u0308rich"}},
	} {
		d := &Dictionary{Options: options}
		for _, entry := range entries {
			if err := d.AddAny(entry[0], entry[1]); err != nil {
				t.Fatal(err)
			}
		}
		d.Finish()
		for _, entry := range entries {
			if got := d.Find([]byte(entry[2]), new(regex.Matcher)).String(); got != entry[1] {
				t.Errorf("%+q gave %q, want %q", entry[2], got, entry[1])
			}
		}
	}
}
