package tryout

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

func TestATraceSaysWhyACodecHasTaggedTheEvent(t *testing.T) {
	for line, want := range map[string]string{
		"{\"a\":\"caf\xe9\"}":          "tagged _charsetfailure: the text was not valid in its input's charset, which is UTF-8 by default (byte 10 is 0xe9)\n",
		`{"a":}`:                       "so it is kept in message (byte 6: invalid character '}' looking for beginning of value)\n",
		`{"@timestamp":"soon"}`:        "tagged _timestampparsefailure: the sender's @timestamp was not a time",
		`{"tags":[1,"_truncated"]}`:    "tagged _truncated: the event was longer than its input's max_event_size",
		`{"tags":["_charsetfailure"]}`: "which is UTF-8 by default\n",
	} {
		var out strings.Builder
		printer := tracePrinter{out: &out, source: []byte(line)}
		for e := range event.Events(decode([]byte(line), Options{}, false).Span()) {
			if err := printer.print(&chain.Trace{Input: chain.Snapshot(e)}); err != nil {
				t.Fatal(err)
			}
		}
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q gives\n%s", line, &out)
		}
	}
}
