// Package filtertest runs filters on events as the engine does, for their tests.
package filtertest

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Received is when every test event came in.
const Received = "2024-03-10T12:00:00.000Z"

// Scratch is the bound on scratch memory, which is the daemon's at its least memory limit.
const Scratch = 8 << 20

// Case is a filter's settings in TOML, an event, and the events that it must become.
type Case struct {
	Name, Settings string
	// In is a JSON object, or else a line.
	In string
	// Want has an event a line, as JSON, without "@timestamp" if that is the time of receipt.
	Want string
}

// Check runs cases.
func Check(t *testing.T, spec sdk.Spec[sdk.Filter], cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			if got := Run(t, settingstest.Build(t, spec, c.Settings), c.In); got != c.Want {
				t.Errorf("\n got %.2000s\nwant %.2000s", got, c.Want)
			}
		})
	}
}

// Row is a [Case] that fits on a line: its name, settings, event and outcome.
type Row [4]string

// CheckRows is [Check] for rows.
func CheckRows(t *testing.T, spec sdk.Spec[sdk.Filter], rows []Row) {
	t.Helper()
	var cases []Case
	for _, row := range rows {
		cases = append(cases, Case{Name: row[0], Settings: row[1], In: row[2], Want: row[3]})
	}
	Check(t, spec, cases)
}

// CheckRefusals builds each of some settings, and expects an error with the given text in it.
func CheckRefusals(t *testing.T, spec sdk.Spec[sdk.Filter], refusals map[string]string) {
	t.Helper()
	for settings, want := range refusals {
		settingstest.CheckRefusal(t, spec, settings, want)
	}
}

// Run filters an event, and returns the outcome in the form of [Case.Want]. It fails the test unless
// that is valid JSON, and each failure tag has come with a reason.
func Run(t testing.TB, filter sdk.Filter, in string) string {
	t.Helper()
	var lines []string
	r := NewRunner(filter, in)
	r.explain = 1
	for _, e := range r.Run(t) {
		r.checkFailureTags(t, e, in)
		line := e.AppendJSON(nil)
		if !json.Valid(line) {
			t.Fatalf("%q became %q, which is not JSON", in, line)
		}
		text := strings.Replace(string(line), `{"@timestamp":"`+Received+`",`, "{", 1)
		text = strings.Replace(text, `,"@timestamp":"`+Received+`"`, "", 1)
		lines = append(lines, strings.Replace(text, `{"@timestamp":"`+Received+`"}`, "{}", 1))
	}
	return strings.Join(lines, "\n")
}

// Reason filters an event, and returns why the filter has failed on it, or "" if it has not.
func Reason(t testing.TB, filter sdk.Filter, in string) string {
	t.Helper()
	r := NewRunner(filter, in)
	r.explain = 1
	r.Run(t)
	return r.reason()
}

// CheckReasons runs rows whose outcome is the [Reason].
func CheckReasons(t *testing.T, spec sdk.Spec[sdk.Filter], rows []Row) {
	t.Helper()
	for _, row := range rows {
		if got := Reason(t, settingstest.Build(t, spec, row[1]), row[2]); got != row[3] {
			t.Errorf("%s\n got %s\nwant %s", row[0], got, row[3])
		}
	}
}

func (r *Runner) reason() string {
	_, explained := r.group.Failures()
	if len(explained) == 0 {
		return ""
	}
	if explainer, ok := r.filter.(interface{ Explain(*event.Event) string }); ok && explained[0].Reason == "" {
		return explainer.Explain(explained[0].Event)
	}
	return explained[0].Reason
}

var failureTag = regexp.MustCompile(`^_(dataconversion.*|.*(failure|error|exception|timeout|limit|too_large))$`)

func (r *Runner) checkFailureTags(t testing.TB, e *event.Event, in string) {
	t.Helper()
	for tag := range e.Get(event.PathOf("tags")).Elements() {
		fromDecoding := tag.String() == "_charsetfailure" || strings.HasPrefix(in, "{") && !json.Valid([]byte(in))
		if failureTag.Match(tag.Bytes()) && !fromDecoding && !strings.Contains(in, tag.String()) && r.reason() == "" {
			t.Errorf("%.200q got the tag %s without a reason", in, tag)
		}
	}
}

// CheckNoAllocations fails the test if filtering an event allocates, once scratch has grown.
func CheckNoAllocations(t *testing.T, spec sdk.Spec[sdk.Filter], settings, in string) {
	t.Helper()
	// The race detector makes sync.Pool drop scratch at random, so the best of some batches counts.
	r, least := NewRunner(settingstest.Build(t, spec, settings), in, in, in), 1e9
	for range 30 {
		least = min(least, testing.AllocsPerRun(1, func() { r.Run(t) }))
	}
	if least > 0 {
		t.Errorf("%v allocations for three events", least)
	}
}

// Runner filters the same batch again and again.
type Runner struct {
	filter            sdk.Filter
	span              event.Span
	group             event.Group
	events, survivors []*event.Event
	explain           int // for how many failing events reasons are wanted
}

// NewRunner packs events, each a JSON object or else a line.
func NewRunner(filter sdk.Filter, events ...string) *Runner {
	const line, jsonText = 0, 4 // kinds of record
	received, _ := time.Parse(time.RFC3339, Received)
	span := event.Span{Context: binary.LittleEndian.AppendUint64(nil, uint64(received.UnixNano())), Count: len(events)}
	for _, text := range events {
		kind := byte(line)
		if strings.HasPrefix(text, "{") {
			kind = jsonText
		}
		span.Records = append(append(binary.LittleEndian.AppendUint32(span.Records, uint32(len(text))), kind), text...)
	}
	r := &Runner{filter: filter, span: span}
	r.group.Bound(event.NewAllowance(Scratch))
	return r
}

// Run returns what the events become. They last until the next call.
func (r *Runner) Run(t testing.TB) []*event.Event {
	r.group.Reset()
	r.events = r.events[:0]
	reader := r.span.Reader()
	for e := reader.Next(&r.group); e != nil; e = reader.Next(&r.group) {
		r.events = append(r.events, e)
	}
	since := r.group.Len()
	r.group.WatchFailures(r.explain)
	if err := r.filter.Filter(context.Background(), r.events); err != nil {
		t.Fatal(err)
	}
	r.survivors = r.group.Survivors(r.survivors[:0], r.events, since)
	return r.survivors
}
