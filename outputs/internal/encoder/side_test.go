package encoder

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
)

func FuzzQuotingInPiecesGivesValidJSON(f *testing.F) {
	f.Add([]byte("a\"\\\n\x01é€😀\xff\xe2\x82"), 1)
	f.Add([]byte("\xf0\x9f\x98a\xe2\xe2\x82\xac\uFFFD"), 2)
	memory := accounting.NewPool(nil).NewBudget(1<<20, accounting.Watermarks{}).Open("test")
	f.Fuzz(func(t *testing.T, text []byte, size int) {
		var out bytes.Buffer
		s, err := NewStream(t.Context(), &out, memory)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Free()
		var q quoter
		q.open(s)
		for rest := text; len(rest) > 0; {
			n := min(max(size, 1), len(rest))
			_, _ = q.Write(rest[:n])
			rest = rest[n:]
		}
		q.close()
		_ = s.Flush()
		var got string
		if err := json.Unmarshal(out.Bytes(), &got); err != nil || got != string([]rune(string(text))) {
			t.Errorf("%q became %s: %v", text, &out, err)
		}
	})
}
