package encoder

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
)

const stamp = `"@timestamp":"2023-11-14T22:13:20.000Z"`

func account(t *testing.T, budget int64) *accounting.Account {
	a := accounting.NewPool(nil).NewBudget(budget, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
	t.Cleanup(func() {
		if err := a.Close(); err != nil {
			t.Error(err)
		}
	})
	return a
}

// events takes a text that starts with { for a JSON object, and any other for a line.
func events(texts ...string) *delivery.Delivery {
	raw, packed := event.NewBatch(nil), event.NewBatch(nil)
	raw.SetContext(time.Unix(1_700_000_000, 0), []byte(`{"peer":"p"}`))
	for _, text := range texts {
		if strings.HasPrefix(text, "{") {
			raw.AppendJSON([]byte(text))
		} else {
			raw.AppendLine([]byte(text), 0)
		}
	}
	for e := range event.Events(raw.Span()) {
		packed.Append(e)
	}
	return &delivery.Delivery{Spans: []event.Span{packed.Span()}}
}

func template(t *testing.T, source string) event.Template {
	parsed, err := event.ParseTemplate(source)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestEachCodecWritesAnEventALine(t *testing.T) {
	for _, c := range []struct{ codec, format, in, want string }{
		{"json", "", "two\nlines", `{` + stamp + `,"message":"two\nlines"}`},
		{"json", "", `{"n":12345678901234567890,"z":null}`, `{` + stamp + `,"n":12345678901234567890,"z":null}`},
		{"json", "", "a\xffb", `{` + stamp + `,"message":"a\\xFFb","tags":["_charsetfailure"]}`},
		{"line", "", "a\xffb", "a\xffb"},
		{"line", "", `{"message":"a\tb","n":1}`, "a\tb"},
		{"line", "", `{"n":1}`, `{` + stamp + `,"n":1}`},
		{"line", "%{+yyyy} %{@metadata.peer} %{a.b} %{none}", `{"a":{"b":"%{a}"}}`, "2023 p %{a} %{none}"},
	} {
		codec, err := Settings{Codec: c.codec, Format: template(t, c.format)}.Encoder()
		var out strings.Builder
		if err = errors.Join(err, codec.Write(t.Context(), &out, account(t, 1<<20), events(c.in, c.in))); err != nil {
			t.Fatal(err)
		}
		if want := c.want + "\n" + c.want + "\n"; out.String() != want {
			t.Errorf("%s of %q:\ngot  %q\nwant %q", c.codec, c.in, out.String(), want)
		}
	}
}

func TestAFormatNeedsTheLineCodec(t *testing.T) {
	if _, err := (Settings{Codec: "json", Format: template(t, "%{a}")}).Encoder(); err == nil || !strings.Contains(err.Error(), "format") {
		t.Errorf("got %v", err)
	}
}

func TestEventsOfAnySizeStreamThroughASmallBudgetUnchanged(t *testing.T) {
	memory, format := account(t, 16<<10), template(t, "<%{message}|%{message}>")
	text := rapid.Custom(func(t *rapid.T) string {
		unit := rapid.SampledFrom([]string{"x", "\x01", `"`, "é", "\xff"}).Draw(t, "unit")
		return strings.Repeat(unit, rapid.OneOf(rapid.IntRange(0, 50), rapid.IntRange(3000, 4200), rapid.Just(40_000)).Draw(t, "length"))
	})
	rapid.Check(t, func(t *rapid.T) {
		d := events(rapid.SliceOfN(text, 1, 6).Draw(t, "texts")...)
		for _, c := range []struct {
			Encoder
			plainly func([]byte, *event.Event) []byte
		}{
			{Encoder{}, func(dst []byte, e *event.Event) []byte { return e.AppendJSON(dst) }},
			{Encoder{line: true}, func(dst []byte, e *event.Event) []byte { return append(dst, e.Message().Bytes()...) }},
			{Encoder{line: true, format: format}, format.Append},
		} {
			var want []byte
			for e := range d.Events() {
				want = append(c.plainly(want, e), '\n')
			}
			var got bytes.Buffer
			if err := c.Write(context.Background(), &got, memory, d); err != nil || !bytes.Equal(got.Bytes(), want) {
				t.Fatalf("%+v: got %d bytes, want %d: %v", c.Encoder, got.Len(), len(want), err)
			}
		}
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestNothingIsWrittenAfterAnError(t *testing.T) {
	writes := 0
	broken := writerFunc(func([]byte) (int, error) { writes++; return 0, io.ErrClosedPipe })
	large := strings.Repeat("x", 100_000)
	if err := (Encoder{}).Write(t.Context(), broken, account(t, 16<<10), events(large, large)); !errors.Is(err, io.ErrClosedPipe) || writes != 1 {
		t.Errorf("got %v after %d writes", err, writes)
	}
}

func TestTheWaitForMemoryEndsWithTheContext(t *testing.T) {
	memory := account(t, 16<<10)
	_ = memory.Reserve(16<<10, accounting.Plain)
	defer memory.Release(16<<10, accounting.Plain)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := (Encoder{}).Write(ctx, io.Discard, memory, events("x")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestRenderTellsAMissingFieldFromTextThatLooksLikeOne(t *testing.T) {
	for text, want := range map[string]bool{`{"a":"x"}`: true, `{"a":"%{a}"}`: true, `{"a":null}`: false, `{}`: false} {
		for e := range events(text).Events() {
			if got, complete := Render([]byte("%{kept "), template(t, "id-%{a}"), e); complete != want || !bytes.HasPrefix(got, []byte("%{kept id-")) {
				t.Errorf("%s: got %q, %v", text, got, complete)
			}
		}
	}
}

func TestEncodingAllocatesNothingPerEvent(t *testing.T) {
	d := events(strings.Fields(strings.Repeat(`line {"message":"a\tb","n":1} `, 1000))...)
	memory := account(t, 1<<20)
	for _, codec := range []Encoder{{}, {line: true}, {line: true, format: template(t, "%{n} %{message}")}} {
		if n := testing.AllocsPerRun(5, func() { _ = codec.Write(t.Context(), io.Discard, memory, d) }); n > 50 {
			t.Errorf("%+v: %v allocations for %d events", codec, n, d.Len())
		}
	}
}
