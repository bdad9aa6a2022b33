package http

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

type collected struct{ bytes.Buffer }

func (c *collected) write(text []byte) { c.Write(text) }

// reframed returns the lines that text becomes when it arrives in pieces of the given size.
func reframed(text string, size int, joins bool) (lines []string) {
	var out collected
	f := reframer{out: &out, joins: joins}
	for piece := range slices.Chunk([]byte(text), size) {
		f.write(piece)
	}
	f.finish()
	for line := range strings.Lines(out.String()) {
		line = strings.Trim(line, " \t\r\n")
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

var reframings = []struct {
	name, text string
	want       []string
}{
	{"lines", "{\"a\":1}\r\n{\"b\":2}\n\n{\"c\":3}", []string{`{"a":1}`, `{"b":2}`, `{"c":3}`}},
	{"pretty objects", "{\n \"a\": {\n  \"b\": \"}\"\n }\n}\n{\n\"c\":\n[\n1\n]\n}\n", []string{`{  "a": {   "b": "}"  } }`, `{ "c": [ 1 ] }`}},
	{"a first line that looks whole", "{\"a\":{}\n,\"b\":1}", []string{`{"a":{} ,"b":1}`}},
	{"an array", `[{"a":"],\""} , {"b":[1,2]},3,"x"]`, []string{`{"a":"],\""}`, `{"b":[1,2]}`, `3`, `"x"`}},
	{"a pretty array", "[\n {\n  \"a\": 1\n },\n {}\n]\n{}", []string{`{   "a": 1  }`, `{}`, `{}`}},
	{"a line cut in a string", "{\"a\":\"x\n{\"b\":2}\n", []string{`{"a":"x`, `{"b":2}`}},
	{"a line cut after a colon", "{\"a\":\n{\"b\":2}\n", []string{`{"a":`, `{"b":2}`}},
	{"a line cut after a comma", "{\"a\":1,\n{\"b\":2}\n", []string{`{"a":1,`, `{"b":2}`}},
	{"text", "[INFO] ready\n{bad\nplain, \"text\n{}\n[", []string{`[INFO] ready`, `{bad`, `plain, "text`, `{}`, `[`}},
}

func TestJSONIsReframedToOneEventALine(t *testing.T) {
	for _, c := range reframings {
		for _, size := range []int{1, 2, 7, 1000} {
			if got := reframed(c.text, size, true); !slices.Equal(got, c.want) {
				t.Errorf("%s in pieces of %d:\n got %q\nwant %q", c.name, size, got, c.want)
			}
		}
	}
}

func TestNDJSONLinesAreNeverJoined(t *testing.T) {
	want := []string{`{"a":[`, `{"b":2}`, `{"c":3}`, `{"d":4}`}
	if got := reframed("{\"a\":[\n{\"b\":2}\n[{\"c\":3},{\"d\":4}]", 5, false); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzReframingKeepsValuesHoweverTheyArrive(f *testing.F) {
	for _, c := range reframings {
		f.Add(c.text, uint8(3), true)
	}
	f.Fuzz(func(t *testing.T, text string, size uint8, joins bool) {
		whole := reframed(text, len(text)+1, joins)
		if pieces := reframed(text, int(size)+1, joins); !slices.Equal(whole, pieces) {
			t.Fatalf("whole %q, in pieces %q", whole, pieces)
		}
		var pretty bytes.Buffer
		if !strings.HasPrefix(text, "{") || json.Indent(&pretty, []byte("["+text+"]"), "", strings.Repeat(" ", int(size%3))) != nil {
			return
		}
		var want []json.RawMessage
		if json.Unmarshal(pretty.Bytes(), &want) != nil {
			return
		}
		same := func(line string, element json.RawMessage) bool {
			var a, b bytes.Buffer
			return json.Compact(&a, []byte(line)) == nil && json.Compact(&b, element) == nil && a.String() == b.String()
		}
		if got := reframed(pretty.String(), int(size)+1, true); !slices.EqualFunc(got, want, same) {
			t.Fatalf("%q became %q", pretty.String(), got)
		}
	})
}
