package http

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/forwarding"
)

var stamped = []string{"Pipeline-Writer", "w", "Pipeline-Sequence", "1", "Pipeline-Time", "5"}

func TestAWritersRequestIsOneEntry(t *testing.T) {
	f := start(t, smallBudget, "")
	f.expect(f.post(numberedLines(2000), stamped...), 200, "ok")
	f.expect(f.post("", "Pipeline-Writer", "w", "Pipeline-Sequence", "2", "Pipeline-Time", "6", "Pipeline-Epoch", "3"), 200, "ok")
	f.expect(f.post("", "Pipeline-Writer", "w", "Pipeline-Sequence", "2", "Pipeline-Frontier", "9"), 200, "ok")
	want := []event.Stamp{
		{Writer: "w", Sequence: 1, Time: 5},
		{Writer: "w", Sequence: 2, Time: 6, Epoch: 3},
		{Writer: "w", Sequence: 2, Time: 9, Frontier: true},
	}
	if got := f.Stamps(); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	f.expectNumbered(f.Await(0), 2000)
}

func TestMalformedWriterHeadersGet400WithTheCause(t *testing.T) {
	f := start(t, smallBudget, "")
	for headers, cause := range map[string]string{
		"Sequence=1 Time=5":                                "needs Pipeline-Writer",
		"Writer= Sequence=1 Time=5":                        "Pipeline-Writer is empty",
		"Writer=\xFF Sequence=1 Time=5":                    "must be UTF-8",
		"Writer=" + strings.Repeat("w", 256):               "longer than 255",
		"Writer=w Writer=v Sequence=1 Time=5":              "Pipeline-Writer is given 2 times",
		"Writer=w Time=5":                                  "Pipeline-Sequence is missing",
		"Writer=w Sequence=-1 Time=5":                      `Pipeline-Sequence is "-1"`,
		"Writer=w Sequence=1":                              "Pipeline-Time is missing",
		"Writer=w Sequence=1 Time=9223372036854775808":     "Unix nanoseconds",
		"Writer=w Sequence=1 Time=5 Epoch=first":           `Pipeline-Epoch is "first"`,
		"Writer=w Sequence=1 Frontier=2026-01-01T00:00:00": "Pipeline-Frontier is",
		"Writer=w Sequence=1 Frontier=5":                   "must have an empty body",
	} {
		var pairs []string
		for header := range strings.FieldsSeq(headers) {
			name, value, _ := strings.Cut(header, "=")
			pairs = append(pairs, "Pipeline-"+name, value)
		}
		f.expect(f.post("x", pairs...), 400, cause)
	}
	f.expectNumbered(f.Await(0), 0)
}

func TestAWritersRequestThatCanNeverFitGets413(t *testing.T) {
	f, body := start(t, smallBudget, ""), numberedLines(3100)
	f.expect(f.post(body, stamped...), 413, "allows one of 3MiB")
	f.expect(f.post(compressed(compressions[0].writer, body), slices.Concat(stamped, []string{"Content-Encoding", "gzip"})...), 413, "3MiB")
	f.expectNumbered(f.Await(0), 0)
}

func TestForwardedEntriesKeepTheirTimesOffsetsAndMetadata(t *testing.T) {
	batch := event.NewBatch(nil)
	batch.SetContext(time.Unix(1, 0), []byte(`{"peer":"origin"}`))
	batch.AppendLine([]byte("a"), 0)
	batch.AppendLine([]byte(strings.Repeat("b", 20000)), 0)
	var body []byte
	for i, first := range []uint64{10, 50} {
		span := batch.Span()
		span.First, span.Time = first, int64(i+7)
		body = append(forwarding.AppendHead(body, span), span.Records...)
	}
	f := start(t, smallBudget, "")
	typed := func(contentType string) []string {
		return slices.Concat(stamped, []string{"Content-Type", contentType})
	}
	f.expect(f.post(string(body), typed(forwarding.ContentType)...), 200, "ok")
	if got, want := f.Stamps(), []event.Stamp{{Writer: "w", Sequence: 12, Time: 7}, {Writer: "w", Sequence: 52, Time: 8}}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	if e := f.Await(4)[3]; e.Offset() != 51 || field(e, "@metadata.peer") != "origin" {
		t.Errorf("offset %d, @metadata %s", e.Offset(), field(e, "@metadata"))
	}

	f.expect(f.post(string(body[:100]), typed(forwarding.ContentType)...), 400, "entry at byte 0 is malformed")
	f.expect(f.post(string(body), typed(forwarding.TypeFamily+".v2")...), 415, "upgrade")
	f.expect(f.post(string(body), "Content-Type", forwarding.ContentType), 400, "needs Pipeline-Writer")
}
