package forwarding

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/event"
)

func entryAt(first uint64) []byte {
	batch := event.NewBatch(nil)
	batch.AppendLine([]byte("one"), 0)
	batch.AppendLine([]byte("two"), event.Truncated)
	span := batch.Span()
	span.First, span.Time = first, 7
	return append(AppendHead(nil, span), span.Records...)
}

func TestOffsetsThatDoNotRiseAreRefused(t *testing.T) {
	for name, packed := range map[string][]byte{
		"falling":  append(entryAt(5)[HeadSize:], entryAt(6)[HeadSize:]...),
		"wrapping": entryAt(1<<64 - 2)[HeadSize:],
	} {
		if _, err := Fill(event.NewBatch(nil), packed); err == nil || !strings.Contains(err.Error(), "do not rise") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzAnEntryIsRefusedOrNumberedBelowItsSequence(f *testing.F) {
	f.Add(entryAt(0))
	f.Add(entryAt(1 << 40))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, length, err := ParseHead(body, len(body))
		if err != nil {
			return
		}
		batch := event.NewBatch(nil)
		sequence, err := Fill(batch, body[HeadSize:HeadSize+length])
		if err != nil {
			return
		}
		var next uint64
		for e := range event.Events(batch.Span()) {
			if e.Offset() < next {
				t.Fatalf("offset %d follows %d", e.Offset(), next-1)
			}
			next = e.Offset() + 1
		}
		if next != sequence {
			t.Fatalf("the sequence is %d, and the last offset %d", sequence, next-1)
		}
	})
}

func FuzzAStampSurvivesItsHeaders(f *testing.F) {
	f.Add("edge/web", "1", "2", "3", false)
	f.Add("é", "18446744073709551615", "0", "9223372036854775807", true)
	f.Add("", "-1", "0x1", "1e9", true)
	f.Fuzz(func(t *testing.T, writer, epoch, sequence, time string, frontier bool) {
		header := http.Header{writerHeader: {writer}, epochHeader: {epoch}, sequenceHeader: {sequence}, timeHeader: {time}}
		if frontier {
			header[frontierHeader] = []string{time}
		}
		stamp, err := ParseStamp(header)
		if err != nil {
			return
		}
		if again, err := ParseStamp(Header(stamp)); err != nil || again != stamp || stamp.Writer == "" || stamp.Time < 0 {
			t.Fatalf("%+v became %+v, %v", stamp, again, err)
		}
	})
}
