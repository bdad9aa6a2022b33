package http

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/forwarding"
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
