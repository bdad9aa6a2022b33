// Package outputtest runs an output as the engine would, one delivery at a time.
package outputtest

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/logging/logtest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Received is when every event of a [Delivery] came in, and Stamp is how JSON shows that.
const (
	Received = 1_700_000_000
	Stamp    = `"@timestamp":"2023-11-14T22:13:20.000Z"`
)

// DescriptorLimit is how many descriptors an output may take, beyond those set aside for it.
const DescriptorLimit = 256

// Output is an open output with a real account.
type Output struct {
	sdk.Output
	Account *accounting.Account
	// Descriptors is its pipeline's share, of [DescriptorLimit].
	Descriptors *accounting.Share
	Log         *logtest.Log
	// Close closes the output, and checks that it has given back all its memory and descriptors. It also
	// runs when the test ends.
	Close func()

	t           testing.TB
	sendersHold int64
}

// Open builds an output from TOML, formatted as by fmt.Sprintf, and opens it with a budget of 8 MiB.
func Open(t testing.TB, spec sdk.Spec[sdk.Output], format string, args ...any) *Output {
	t.Helper()
	return OpenWithin(t, settingstest.Build(t, spec, fmt.Sprintf(format, args...)), 8<<20)
}

// OpenWithin opens an output with a budget of the given size.
func OpenWithin(t testing.TB, output sdk.Output, budget int64) *Output {
	t.Helper()
	return OpenWith(t, output, budget, func(*sdk.Env) {})
}

// OpenWith is [OpenWithin], and lets adjust add to the output's environment.
func OpenWith(t testing.TB, output sdk.Output, budget int64, adjust func(*sdk.Env)) *Output {
	t.Helper()
	account := accounting.NewPool(nil).NewBudget(budget, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
	descriptors := accounting.NewQuota(accounting.DescriptorLimit, "file descriptors", func(int64) int64 { return DescriptorLimit }).Open("test")
	o := &Output{Output: output, Account: account, Descriptors: descriptors, Log: logtest.New(t), t: t}
	if opener, ok := output.(sdk.Opener); ok {
		env := sdk.Env{Node: "node", Pipeline: "test", Name: "output", Log: o.Log.Logger, Dir: t.TempDir(), Memory: account, Descriptors: descriptors}
		adjust(&env)
		if err := opener.Open(t.Context(), env); err != nil {
			t.Fatalf("Open: %v", err)
		}
	}
	o.Close = sync.OnceFunc(func() {
		if closer, ok := output.(io.Closer); ok {
			if err := closer.Close(); err != nil {
				t.Errorf("Close: %v", err)
			}
		}
		if err := account.Close(); err != nil {
			t.Error(err)
		}
		if held := descriptors.Usage().Used - o.sendersHold; held != 0 {
			t.Errorf("the output still holds %d descriptors", held)
		}
	})
	t.Cleanup(o.Close)
	return o
}

// ExhaustDescriptors takes all of the pipeline's, as its senders can.
func (o *Output) ExhaustDescriptors() {
	for o.Descriptors.Take(1, accounting.Plain) == nil {
		o.sendersHold++
	}
}

// Delivery returns events with offsets from 0, in spans of at most 100. A text that starts with { is
// a JSON object, and any other is a line.
func Delivery(texts ...string) *sdk.Delivery {
	raw, packed := event.NewBatch(nil), event.NewBatch(nil)
	raw.SetContext(time.Unix(Received, 0), nil)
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
	d := &sdk.Delivery{ID: delivery.ID{Attempt: 1}}
	for rest := packed.Span(); rest.Count > 0; {
		var head event.Span
		head, rest = rest.Cut(100, packed.Size())
		d.Spans = append(d.Spans, head)
	}
	return d
}

// Numbered returns n texts, each formatted with its number.
func Numbered(n int, format string) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return texts
}

// Outcome is the answer to a delivery.
type Outcome struct {
	// Verdicts has a letter for each event: a for accepted, r for retry and d for a dead letter.
	Verdicts string
	// Reasons says why, for each event that was not accepted.
	Reasons []string
	// Err is what Write returned.
	Err error
}

// Try writes one delivery, for a minute at most.
func (o *Output) Try(texts ...string) Outcome {
	ctx, cancel := context.WithTimeout(o.t.Context(), time.Minute)
	defer cancel()
	return o.TryUntil(ctx, texts...)
}

// TryUntil writes one delivery until ctx ends.
func (o *Output) TryUntil(ctx context.Context, texts ...string) Outcome {
	const initials = "ard" // of each verdict, in order
	d := Delivery(texts...)
	answer := d.Answer(o.Write(ctx, d))
	verdicts, reasons := make([]byte, d.Len()), make([]string, d.Len())
	for i := range verdicts {
		verdicts[i] = initials[answer.Verdict]
		if answer.Cause != nil {
			reasons[i] = answer.Cause.Error()
		}
	}
	judged := map[uint64]bool{}
	for _, result := range answer.Except {
		if judged[result.Offset] {
			o.t.Errorf("event %d got two verdicts", result.Offset)
		}
		verdicts[result.Offset] = initials[result.Verdict]
		reasons[result.Offset] = result.Reason
		judged[result.Offset] = true
	}
	return Outcome{Verdicts: string(verdicts), Reasons: reasons, Err: answer.Cause}
}

// Send writes one delivery, and fails the test unless every event is accepted.
func (o *Output) Send(texts ...string) {
	o.t.Helper()
	o.Expect(strings.Repeat("a", len(texts)), "", texts...)
}

// Expect writes one delivery, and fails the test unless it gets those verdicts, and the reason of every
// event that is not accepted holds the given words.
func (o *Output) Expect(verdicts, words string, texts ...string) Outcome {
	o.t.Helper()
	got := o.Try(texts...)
	if got.Verdicts != verdicts {
		o.t.Fatalf("got verdicts %.200s, want %.200s; error: %v; reasons: %.300q", got.Verdicts, verdicts, got.Err, got.Reasons[:min(len(got.Reasons), 10)])
	}
	for i, reason := range got.Reasons {
		if verdicts[i] != 'a' && !strings.Contains(reason, words) {
			o.t.Fatalf("the reason for event %d is %q, want %q in it", i, reason, words)
		}
	}
	return got
}

// Refuses checks that each TOML text, followed by base, fails to build with its words in the error.
func Refuses(t *testing.T, spec sdk.Spec[sdk.Output], base string, wordsByText map[string]string) {
	t.Helper()
	for text, words := range wordsByText {
		settingstest.CheckRefusal(t, spec, text+"\n"+base, words)
	}
}
