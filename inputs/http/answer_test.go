package http

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// variant is a sink that differs from the fixture's where a test says so.
type variant struct {
	intake.Sink
	confirmation intake.Confirmation
	awaited      string
	discards     bool
	scratch      *accounting.Share
	writerErr    error
	unsafe       error // what the events' confirmation fails with
}

func (v variant) Confirmation() intake.Confirmation { return v.confirmation }

func (v variant) Awaited(writer string) bool { return writer == v.awaited }

func (v variant) Emit(batch *event.Batch, safe func(error)) {
	if v.discards {
		batch.Free()
		batch = nil
	}
	if v.unsafe != nil {
		safe(v.unsafe)
		safe = nil
	}
	v.Sink.Emit(batch, safe)
}

func (v variant) EmitFrom(entry intake.WriterEntry, safe func(error)) error {
	if v.writerErr != nil {
		entry.Batch.Free()
		return v.writerErr
	}
	return v.Sink.EmitFrom(entry, safe)
}

// varied runs an input against a variant of its sink.
type varied struct {
	*input
	variant variant
}

func (v varied) Open(ctx context.Context, env sdk.Env) error {
	env.ScratchDisk = v.variant.scratch
	return v.input.Open(ctx, env)
}

func (v varied) Run(ctx context.Context, sink sdk.Sink) error {
	v.variant.Sink = sink.(intake.Sink)
	return v.input.Run(ctx, v.variant)
}

func TestQueuedEventsAreAcknowledgedAtOnce(t *testing.T) {
	f := startVariant(t, smallBudget, "", variant{confirmation: intake.Queued})
	f.Stall()
	f.expect(f.post("x"), 200, "ok")
}

func TestEventsThatAreNotDeliveredInTimeGet503AndGoOn(t *testing.T) {
	t.Parallel()
	f := startVariant(t, smallBudget, "wait = '10ms'", variant{confirmation: intake.Delivered})
	f.Stall()
	a := f.post(numberedLines(2))
	f.expect(a, 503, "NOT_CONFIRMED")
	if a.header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	f.Resume()
	f.expectNumbered(f.Await(0), 2)
}

func TestAWALThatFillsAfterAdmissionGets503Not429(t *testing.T) {
	t.Parallel()
	f := start(t, smallBudget, "wait = '10ms'")
	f.Stall()
	conn := f.begin(1, "x")
	f.eventually("the request is admitted", func() bool { u := f.Account.Usage(); return u.Used > u.Pinned })
	f.SetRefusal(&accounting.Refusal{Reason: accounting.WALFull, Detail: "full"})
	f.expect(f.answerOn(conn), 503, "WAL_FULL")
}

func TestEventsThatNeverBecomeSafeGet503(t *testing.T) {
	f := startVariant(t, smallBudget, "", variant{unsafe: errors.New("closed")})
	f.expect(f.post("x"), 503, "SHUTTING_DOWN")
}

func TestAWritersRefusalIsTemporaryOnlyIfTheEngineSaysSo(t *testing.T) {
	for status, err := range map[int]error{
		400: errors.New("one more than max_writers"),
		429: &accounting.Refusal{Reason: accounting.WALFull, Detail: "full"},
		503: &accounting.Refusal{Reason: accounting.ShuttingDown, Detail: "stopping"},
	} {
		f := startVariant(t, smallBudget, "", variant{writerErr: err})
		f.expect(f.post("x", stamped...), status, err.Error())
	}
}

func TestFrontiersAndTheAwaitedWriterGetPastAFullWALAndAPause(t *testing.T) {
	f := startVariant(t, smallBudget, "wait = '10ms'", variant{awaited: "w"})
	f.SetRefusal(&accounting.Refusal{Reason: accounting.WALFull, Detail: "full"})
	defer f.pause()()
	other := []string{"Pipeline-Writer", "other", "Pipeline-Sequence", "1"}
	f.expect(f.post("x", slices.Concat(other, []string{"Pipeline-Time", "5"})...), 429, "WAL_FULL")
	f.expect(f.post("", slices.Concat(other, []string{"Pipeline-Frontier", "5"})...), 200, "ok")
	f.expect(f.post(numberedLines(3), stamped...), 200, "ok")
	f.expectNumbered(f.Await(0), 3)
}

func TestTheAwaitedWriterGetsPastWhatFillsTheAccountWhileWaitingForIt(t *testing.T) {
	f, text := startVariant(t, 4<<20, "wait = '10ms'", variant{awaited: "w"}), numberedLines(1000)
	defer f.pause()()
	f.expect(f.post(text, stamped...), 200, "ok")
	f.expect(f.post(compressed(zstdWriter(1<<20), text), slices.Concat(stamped, []string{"Content-Encoding", "zstd"})...), 200, "ok")
	f.expect(f.post("x"), 429, "INPUT_MEMORY_PRESSURE")
	f.Stall() // so that the next overdraft stays
	f.send("POST / HTTP/1.1\r\nHost: test\r\nPipeline-Writer: w\r\nPipeline-Sequence: 1\r\nPipeline-Time: 1\r\nContent-Length: %d\r\n\r\n%s", len(text), text)
	f.eventually("it is taken", func() bool { return len(f.Stamps()) == 3 })
	f.expect(f.post(text, stamped...), 429, "INPUT_MEMORY_PRESSURE")
}
