// Package inputtest has what the tests of the inputs for other products' protocols share.
package inputtest

import (
	"bytes"
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

// Answer is what a request got.
type Answer struct {
	Status int
	Header http.Header
	Body   string

	t testing.TB
}

// Do sends a request, written as "POST /path", with headers in pairs of name and value.
func Do(t testing.TB, address net.Addr, request, body string, headers ...string) Answer {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	message, err := http.NewRequest(method, "http://"+address.String()+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		message.Header.Set(pair[0], pair[1])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(message)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return Answer{response.StatusCode, response.Header, string(text), t}
}

// Expect checks the status, and that the body has each of the parts.
func (a Answer) Expect(status int, parts ...string) Answer {
	a.t.Helper()
	lacks := func(part string) bool { return !strings.Contains(a.Body, part) }
	if a.Status != status || slices.ContainsFunc(parts, lacks) {
		a.t.Errorf("got %d %.500q; want %d and %q", a.Status, a.Body, status, parts)
	}
	return a
}

// Gzip compresses a text.
func Gzip(text string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

// JSON returns the events' JSON, without a "@timestamp" that is merely their time of receipt.
func JSON(events []*event.Event) []string {
	var texts []string
	for _, e := range events {
		e = event.New().Insert(e)
		if e.Time().Sub(e.Received()).Abs() < time.Millisecond {
			e.Remove(event.PathOf("@timestamp"))
		}
		texts = append(texts, string(e.AppendJSON(nil)))
	}
	return texts
}

// ExpectJSON checks the events against what [JSON] should give.
func ExpectJSON(t testing.TB, events []*event.Event, want ...string) {
	t.Helper()
	if got := JSON(events); !slices.Equal(got, want) {
		t.Errorf("\n got %.2000s\nwant %.2000s", strings.Join(got, "\n     "), strings.Join(want, "\n     "))
	}
}

// Target is a codec.Target without an input. It gives each event the smallest batch that fits.
type Target struct {
	Memory *accounting.Account
	// Stingy refuses once whenever a batch is full.
	Stingy bool

	t      testing.TB
	batch  *event.Batch
	events []*event.Event
}

// NewTarget returns a target, and checks at the test's end that its account is empty.
func NewTarget(t testing.TB) *Target {
	to := &Target{t: t, Memory: accounting.NewPool(nil).NewBudget(64<<20, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")}
	t.Cleanup(func() {
		to.batch.Free()
		if err := to.Memory.Close(); err != nil {
			t.Error(err)
		}
	})
	return to
}

// Room implements codec.Target.
func (to *Target) Room(n int) *event.Batch {
	if to.batch != nil && to.batch.Fits(n) {
		return to.batch
	}
	if to.Stingy && to.batch != nil && to.batch.Len() > 0 {
		to.Events()
		return nil
	}
	to.Events()
	const context = 64
	buffer, _ := to.Memory.Alloc(n+context, accounting.Overdraft)
	to.batch = event.NewBatch(buffer)
	to.batch.SetContext(time.Now(), nil)
	return to.batch
}

// Events returns those so far. It fails the test if one was written as something other than JSON.
func (to *Target) Events() []*event.Event {
	if to.batch == nil {
		return to.events
	}
	for e := range event.Events(to.batch.Span()) {
		wroteBadJSON := bytes.HasPrefix(e.Message().Bytes(), []byte("{")) && e.Size() == len(e.Message().Bytes()) &&
			strings.Contains(e.Get(event.PathOf("tags")).String(), "_jsonparsefailure")
		// Parsing changes an object that has white space or a key twice.
		text := e.AppendJSON(nil)
		if wroteBadJSON || utf8.Valid(e.Get(event.Path{}).Bytes()) && !bytes.Equal(event.ParseJSON(text).Bytes(), text) {
			to.t.Errorf("an event is not JSON: %.500s", e.AppendJSON(nil))
		}
		to.events = append(to.events, event.New().Insert(e))
	}
	to.batch.Free()
	to.batch = nil
	return to.events
}
