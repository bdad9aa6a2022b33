package event

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestAnAppendedMessageComesBackAsItWas(t *testing.T) {
	character := rapid.SampledFrom([]byte("aaaaaaab \"\"\\\n\t\x00\x1f/\xc3\xa9\xff"))
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(rapid.SliceOfN(character, 0, 70), 1, 5).Draw(t, "texts")
		batch := NewHeapBatch(rapid.IntRange(0, 600).Draw(t, "room"))
		var want []byte
		for _, text := range texts {
			batch.AppendMessage(text, []byte(`,"n":1`), false)
			want = append(append(want, text...), '\n')
		}
		span, err := Unpack(batch.Span().Records)
		if err != nil {
			t.Fatal(err)
		}
		var slow []byte
		for e := range Events(span) {
			slow = append(append(slow, e.Message().Bytes()...), '\n')
			if e.Get(PathOf("n")).String() != "1" {
				t.Fatalf("the members are missing from %s", e.AppendJSON(nil))
			}
		}
		reader := span.Reader()
		fast := append(bytes.Clone(reader.Next(new(Group)).Message().Bytes()), '\n')
		fast = append(fast, reader.AppendLines(make([]byte, 0, batch.Size()))...)
		if !bytes.Equal(slow, want) || !bytes.Equal(fast, want) {
			t.Fatalf("got %q from the events and %q from AppendLines, want %q", slow, fast, want)
		}
	})
}
