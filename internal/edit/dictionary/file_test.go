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
