package beats

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

func integer(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

func window(size int) string { return "2W" + integer(size) }

func rawEvent(sequence int, body string) string {
	return "2J" + integer(sequence) + integer(len(body)) + body
}

func message(sequence int, text string) string {
	return rawEvent(sequence, fmt.Sprintf(`{"message":%q}`, text))
}

func compressed(frames string) string {
	var out bytes.Buffer
	w := zlib.NewWriter(&out)
	_, _ = w.Write([]byte(frames))
	_ = w.Close()
	return "2C" + integer(out.Len()) + out.String()
}

// transcript is a receiver that, if stingy, refuses every other request.
type transcript struct {
	batch           *event.Batch
	lines           []string
	stingy, refused bool
}

func (r *transcript) Room(int) *event.Batch {
	r.refused = r.stingy && !r.refused
	if r.refused {
		return nil
	}
	return r.batch
}

func (r *transcript) note(line string) {
	for e := range event.Events(r.batch.Span()) {
		r.lines = append(r.lines, e.Message().String()+e.Get(event.PathOf("tags")).String())
	}
	r.batch.Reset()
	if line != "" {
		r.lines = append(r.lines, line)
	}
}

func (r *transcript) windowEnded(sequence uint32) { r.note(fmt.Sprint("ack ", sequence)) }

func (r *transcript) truncated() {}

func decodeInPieces(t testing.TB, sent string, size int, stingy bool) []string {
	memory := accounting.NewPool(nil).NewBudget(1<<20, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
	r := &transcript{batch: event.NewBatch(nil), stingy: stingy}
	s := newStream(r, limits{event: 32, compressed: 1 << 16}, nil, memory)
	for piece := range slices.Chunk([]byte(sent), size) {
		for done := false; !done; {
			var taken int
			var err error
			if taken, done, err = s.decode(piece); err != nil {
				r.note(err.Error())
			}
			piece = piece[taken:]
		}
	}
	r.note("")
	s.close()
	if err := memory.Close(); err != nil {
		t.Fatal(err)
	}
	return r.lines
}

// expectTranscript decodes whole and in pieces, with and without refusals. Lines match by prefix.
func expectTranscript(t *testing.T, sent string, want ...string) {
	t.Helper()
	for _, size := range []int{1 << 20, 1, 3, 11} {
		for _, stingy := range []bool{false, true} {
			if got := decodeInPieces(t, sent, size, stingy); !slices.EqualFunc(got, want, strings.HasPrefix) {
				t.Fatalf("in pieces of %d, stingy %t:\n got %q\nwant %q", size, stingy, got, want)
			}
		}
	}
}

func TestEachWindowIsAcknowledgedWithTheSequenceThatWasSent(t *testing.T) {
	expectTranscript(t,
		window(2)+message(1, "a")+message(2, "b")+
			window(0)+
			window(3)+compressed(message(7, "c"))+compressed("")+message(8, "d")+compressed(message(9, "e"))+
			compressed(window(1)+message(1, "f")+window(1)+message(1, "f")),
		"a", "b", "ack 2", "ack 0", "c", "d", "e", "ack 9", "f", "ack 1", "f", "ack 1")
}

func TestAWindowMayBeCutShortOrLeftInForce(t *testing.T) {
	expectTranscript(t, window(5)+message(1, "a")+window(1)+message(2, "b")+message(3, "c"), "a", "ack 1", "b", "ack 2", "c", "ack 3")
}

func TestAnEmptyWindowIsAcknowledgedWithZeroInItsTurn(t *testing.T) {
	expectTranscript(t, window(0), "ack 0")
	expectTranscript(t, window(0)+compressed("")+compressed(window(0)), "ack 0", "ack 0")
	expectTranscript(t, window(5)+message(1, "a")+window(0), "a", "ack 1", "ack 0")
}

func TestOversizedAndMalformedEventsAreTaggedAndAcknowledged(t *testing.T) {
	frames := rawEvent(1, strings.Repeat("x", 31)+"é"+strings.Repeat("x", 9*pieceSize)) + rawEvent(2, "{bad") +
		message(3, "exactly at a limit") + rawEvent(4, "")
	for _, sent := range []string{frames, compressed(frames)} {
		expectTranscript(t, window(4)+sent,
			strings.Repeat("x", 31)+`["_truncated"]`, `{bad["_jsonparsefailure"]`, "exactly at a limit", `["_jsonparsefailure"]`, "ack 4")
	}
}

func TestBreachesOfTheProtocolAreNamedAndNotAcknowledged(t *testing.T) {
	good := compressed(message(1, "a"))
	for sent, want := range map[string]string{
		"\x16\x03\x01":               "the client seems to use TLS",
		"1W":                         "the client seems to speak Lumberjack 1",
		"GET / HTTP/1.1":             `a frame starts with "G"`,
		"2D":                         `a frame has the unsupported type "D"`,
		message(1, "a"):              "an event is not in a window",
		"2C" + integer(1<<16+1):      "a compressed window of 64KiB exceeds max_compressed_size",
		"2C" + integer(0):            "a compressed frame is damaged",
		compressed(good):             "a compressed frame is inside another",
		window(1) + compressed("2J"): "a compressed frame ends in the middle",
		window(1) + good[:len(good)-4] + "\x00bad": "a compressed frame is damaged: zlib: invalid checksum",
	} {
		expectTranscript(t, sent+window(1)+message(1, "ignored"), want)
	}
}

func FuzzDecodingDoesNotDependOnHowBytesArrive(f *testing.F) {
	frames := window(2) + message(1, "a") + rawEvent(2, strings.Repeat("x", 40))
	f.Add(frames, uint8(0), false)
	f.Add(frames, uint8(5), true)
	f.Add(compressed(frames), uint8(2), false)
	f.Fuzz(func(t *testing.T, sent string, size uint8, compress bool) {
		if compress {
			sent = compressed(sent)
		}
		whole := decodeInPieces(t, sent, len(sent)+1, false)
		if pieces := decodeInPieces(t, sent, int(size)+1, true); !slices.Equal(whole, pieces) {
			t.Fatalf("whole %q, in pieces %q", whole, pieces)
		}
	})
}
