package codec

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/compat"
)

func TestVerbatimFramesAreThoseOfAPlainSplitHoweverTheyArrive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		framing := compat.Framing{Delimiter: []string{"\n", "|", "\r\n", "||", "a|a"}[random.IntN(5)], KeepDelimiter: random.IntN(2) == 0}
		stream := ""
		for range random.IntN(30) {
			stream += string("a|\r\n "[random.IntN(5)])
		}
		want := strings.Split(stream, framing.Delimiter)
		if framing.KeepDelimiter {
			want = strings.SplitAfter(stream, framing.Delimiter)
		}
		if want[len(want)-1] == "" {
			want = want[:len(want)-1]
		}
		var settings StreamSettings
		settings.SetFraming(framing)
		format := mustFormat(t, settings)
		for _, size := range []int{1, 2, 100} {
			if got := decodeInPieces(format, stream, size, size == 2).messages(); !slices.Equal(got, want) {
				t.Fatalf("%q by %+v in pieces of %d: got %q, want %q", stream, framing, size, got, want)
			}
		}
		whole := new(collector)
		format.NewDecoder(whole, nil).Datagram([]byte(stream))
		if got := whole.messages(); stream != "" && !slices.Equal(got, want) {
			t.Fatalf("%q by %+v as a datagram: got %q, want %q", stream, framing, got, want)
		}
	}
}
