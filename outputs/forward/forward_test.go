package forward

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/forwarding"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const noFrontiers = "frontier_interval = '0s'\n"

// request is what the receiver made of one.
type request struct {
	stamp   event.Stamp
	header  http.Header
	size    int
	entries []string // each as "time:sequence"
	events  []*event.Event
}

func readRequest(r *http.Request) (got request, err error) {
	got.header = r.Header
	if got.stamp, err = forwarding.ParseStamp(r.Header); err != nil {
		return got, err
	}
	body, err := io.ReadAll(r.Body)
	if err == nil && r.Header.Get("Content-Encoding") == "zstd" {
		body, err = zstd.DecodeTo(nil, body)
	}
	for got.size = len(body); err == nil && len(body) > 0; {
		at, length, err := forwarding.ParseHead(body, len(body))
		if err != nil {
			return got, err
		}
		batch := event.NewBatch(nil)
		sequence, err := forwarding.Fill(batch, body[forwarding.HeadSize:][:length])
		if err != nil {
			return got, err
		}
		for e := range event.Events(batch.Span()) {
			got.events = append(got.events, event.New().Insert(e))
		}
		got.entries, body = append(got.entries, fmt.Sprint(at, ":", sequence)), body[forwarding.HeadSize+length:]
	}
	return got, err
}

// frontiers is a queue that declares each frontier that it is sent, once.
type frontiers struct {
	delivery.Queue
	next chan event.Stamp
}

func (q frontiers) Frontier() (event.Stamp, bool) {
	select {
	case frontier := <-q.next:
		return frontier, true
	default:
		return event.Stamp{}, false
	}
}

type fixture struct {
	*output
	taken    chan request
	frontier chan<- event.Stamp
}

// open starts an output and its receiver, which takes the requests for which status gives 200.
func open(t *testing.T, config string, status func(request) int) *fixture {
	t.Helper()
	q := frontiers{next: make(chan event.Stamp, 8)}
	f, authority := &fixture{taken: make(chan request, 64), frontier: q.next}, tlstest.New(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got, err := readRequest(r)
		if err != nil {
			t.Errorf("the receiver cannot read a request: %v", err)
		}
		code := status(got)
		switch code {
		case http.StatusOK:
			f.taken <- got
		case http.StatusTooManyRequests:
			w.Header().Set("Retry-After", "3")
		}
		w.WriteHeader(code)
	}))
	server.TLS = authority.Config
	server.StartTLS()
	t.Cleanup(server.Close)

	f.output = settingstest.Build(t, Spec(), fmt.Sprintf("url = %q\ntls = {ca = %q}\n%s", server.URL, authority.CA, config)).(*output)
	account := accounting.NewPool(nil).NewBudget(8<<20, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("forward")
	env := sdk.Env{Node: "edge", Pipeline: "web", Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Memory: account, Queue: q}
	if err := f.Open(t.Context(), env); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(f.Close(), account.Close()); err != nil {
			t.Error(err)
		}
	})
	return f
}

func accept(request) int { return http.StatusOK }

// offsetsTaken empties the receiver.
func (f *fixture) offsetsTaken() (offsets []uint64, largestRequest int) {
	for len(f.taken) > 0 {
		r := <-f.taken
		largestRequest = max(largestRequest, r.size)
		for _, e := range r.events {
			offsets = append(offsets, e.Offset())
		}
	}
	return offsets, largestRequest
}

// spanOf returns events with messages of the given sizes.
func spanOf(first uint64, at int64, sizes ...int) event.Span {
	batch := event.NewBatch(nil)
	batch.SetContext(time.Unix(0, at), []byte(`{"peer":"origin"}`))
	for _, size := range sizes {
		batch.AppendLine([]byte(strings.Repeat("x", size)), 0)
	}
	span := batch.Span()
	span.First, span.Time = first, at
	return span
}

func deliveryOf(spans ...event.Span) *sdk.Delivery { return &sdk.Delivery{Epoch: 9, Spans: spans} }

func TestEachSpanIsAnEntryWithItsTimeOffsetsAndMetadata(t *testing.T) {
	f := open(t, noFrontiers+"auth = {token = 'sesame'}", accept)
	if err := f.Write(t.Context(), deliveryOf(spanOf(10, 100, 1, 2), spanOf(40, 200, 3))); err != nil {
		t.Fatal(err)
	}
	got := <-f.taken
	if got.stamp != (event.Stamp{Writer: "edge/web", Epoch: 9, Sequence: 41, Time: 200}) || !slices.Equal(got.entries, []string{"100:12", "200:41"}) {
		t.Errorf("the stamp is %+v, and the entries are %q", got.stamp, got.entries)
	}
	if got.header.Get("Content-Encoding") != "zstd" || got.header.Get("Authorization") != "Bearer sesame" {
		t.Errorf("the header is %v", got.header)
	}
	var peer event.Path
	if err := peer.UnmarshalText([]byte("@metadata.peer")); err != nil || got.events[2].Get(peer).String() != "origin" {
		t.Errorf("@metadata.peer is %s, %v", got.events[2].Get(peer), err)
	}
}

func TestALargeDeliveryIsCutIntoRequestsThatEveryReceiverTakes(t *testing.T) {
	f := open(t, noFrontiers, accept)
	if err := f.Write(t.Context(), deliveryOf(spanOf(0, 1, slices.Repeat([]int{1000}, 3000)...))); err != nil {
		t.Fatal(err)
	}
	offsets, largest := f.offsetsTaken()
	if len(offsets) != 3000 || !slices.IsSorted(offsets) || offsets[2999] != 2999 || largest > 1<<20 {
		t.Errorf("%d events came, in requests of up to %d bytes", len(offsets), largest)
	}
}

func TestARequestThatIsTooLargeIsSplitAndOnlyASingleEventIsRejected(t *testing.T) {
	f := open(t, noFrontiers, func(r request) int {
		if r.size > 1000 {
			return http.StatusRequestEntityTooLarge
		}
		return http.StatusOK
	})
	d := deliveryOf(spanOf(0, 1, 600, 600), spanOf(5, 2, 10, 2000, 10))
	err := f.Write(t.Context(), d)
	answer := d.Answer(err)
	if offsets, _ := f.offsetsTaken(); !slices.Equal(offsets, []uint64{0, 1, 5, 7}) {
		t.Errorf("the receiver took %v", offsets)
	}
	if answer.Verdict != delivery.Accepted || len(answer.Except) != 1 || answer.Except[0].Offset != 6 || answer.Except[0].Verdict != delivery.Rejected {
		t.Errorf("the answer is %+v", answer)
	}
}

func TestEveryOtherRefusalIsRetriedAsLateAsTheReceiverAsks(t *testing.T) {
	for status, delay := range map[int]time.Duration{400: 0, 401: 0, 404: 0, 429: 3 * time.Second, 503: 0} {
		f, d := open(t, noFrontiers, func(request) int { return status }), deliveryOf(spanOf(0, 1, 1))
		err, later := f.Write(t.Context(), d), new(sdk.RetryAfter)
		errors.As(err, &later)
		if d.Answer(err).Verdict != delivery.Retry || later.Delay != delay {
			t.Errorf("%d: got %v, with a delay of %s", status, err, later.Delay)
		}
	}
}

func TestAFrontierFollowsAnEntryWithItsSequence(t *testing.T) {
	f := open(t, "writer = 'w'\nfrontier_interval = '1ms'", accept)
	if err := f.Write(t.Context(), deliveryOf(spanOf(0, 1, 1, 1))); err != nil {
		t.Fatal(err)
	}
	<-f.taken
	for _, c := range []struct {
		why             string
		epoch, sequence uint64
		standIn         bool
	}{
		{"the delivery had that sequence", 9, 2, false},
		{"events were skipped", 9, 5, true},
		{"the stand-in had that sequence", 9, 5, false},
		{"the epoch is new", 10, 0, true},
	} {
		want := event.Stamp{Writer: "w", Epoch: c.epoch, Sequence: c.sequence, Time: 50}
		f.frontier <- event.Stamp{Epoch: c.epoch, Sequence: c.sequence, Time: 50, Frontier: true}
		if c.standIn {
			if got := <-f.taken; got.stamp != want || got.size != 0 {
				t.Fatalf("%s: got %+v in place of the stand-in", c.why, got.stamp)
			}
		}
		want.Frontier = true
		if got := <-f.taken; got.stamp != want || got.size != 0 {
			t.Fatalf("%s: got %+v", c.why, got.stamp)
		}
	}
}

func TestFrontiersGoOnAfterAFailure(t *testing.T) {
	f := open(t, "frontier_interval = '1ms'", func(r request) int {
		if r.stamp.Time == 1 {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	})
	f.frontier <- event.Stamp{Time: 1, Frontier: true}
	f.frontier <- event.Stamp{Time: 2, Frontier: true}
	if standIn, frontier := (<-f.taken).stamp, (<-f.taken).stamp; standIn.Frontier || !frontier.Frontier || frontier.Time != 2 {
		t.Errorf("got %+v and %+v", standIn, frontier)
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	_, err := settingstest.TryBuild(t, Spec(), "url = 'aggregator:8080'\nwriter = \"a\\nb\"")
	for _, key := range []string{"url:", "writer:"} {
		if err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s is not in %v", key, err)
		}
	}
}
