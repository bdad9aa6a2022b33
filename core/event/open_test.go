package event

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// checkOpen holds the parser of objects to encoding/json: on validity, and on what they hold.
func checkOpen(t interface{ Fatalf(string, ...any) }, text []byte) {
	tr := tree{bytes: make([]byte, 0, len(text)+membersSlack), nodes: make([]node, 0, wide)}
	id, tidy := tr.parse(text)
	if valid := json.Valid(text); valid != (id != 0) {
		t.Fatalf("%q: parsed is %v, valid is %v", text, id != 0, valid)
	}
	if id == 0 {
		return
	}
	decode := func(text []byte) (v any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&v); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		return v
	}
	out := tr.appendObject(nil, id)
	if !reflect.DeepEqual(decode(out), decode(text)) || len(appendCompact(nil, out)) != len(out) {
		t.Fatalf("%q became %q", text, out)
	}
	if tidy != (len(appendCompact(nil, text)) == len(text)) {
		t.Fatalf("%q: tidy is %v", text, tidy)
	}
}

func TestObjectsAreReadAsEncodingJSONReadsThem(t *testing.T) {
	space := []string{"", "", "", " ", "\n\t"}
	parts := [][]string{
		space, {`"a"`, `""`, `"\u0061"`, `"a long key\n"`}, space, {":"}, space,
		{`"b"`, `""`, `"a longer \"text\""`, `-1.5e3`, `null`, `[ 1, {"c" : " "} ]`, `{}`}, space, {","},
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			var members []string
			for i := range len(parts) * rapid.IntRange(0, 4).Draw(t, "members") {
				members = append(members, rapid.SampledFrom(parts[i%len(parts)]).Draw(t, "part"))
			}
			if len(members) > 0 && rapid.Bool().Draw(t, "damaged") {
				members[rapid.IntRange(0, len(members)-1).Draw(t, "at")] = rapid.SampledFrom([]string{"", `"`, ",", "}", "\x00", `\`}).Draw(t, "damage")
			}
			checkOpen(t, []byte("{"+strings.TrimSuffix(strings.Join(members, ""), ",")+"}"))
		}
	})
}

func FuzzOpen(f *testing.F) {
	f.Add([]byte(`"a":"b","\u00e9" : [ 1, {} ] , "c":-0.1`))
	f.Fuzz(func(t *testing.T, members []byte) {
		if len(members) < maxDepth {
			checkOpen(t, append(append([]byte("{"), members...), '}'))
		}
	})
}

func TestWordwiseShortcutsSeeEveryByte(t *testing.T) {
	for n := range 100 {
		for at := range n + 1 {
			for _, odd := range []string{"", `"`, `\`, "\x1f", "é", "\xc3"} {
				text := []byte(strings.Repeat("a", at) + odd + strings.Repeat("b", n-at))
				if got, want := appendQuoted(make([]byte, 0, 128), text), `"`+string(appendEscaped(nil, text))+`"`; string(got) != want {
					t.Fatalf("got %s, want %s", got, want)
				}
				if validUTF8(text) != utf8.Valid(text) {
					t.Fatalf("%q is taken for valid: %v", text, validUTF8(text))
				}
			}
		}
	}
}
