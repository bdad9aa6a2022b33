package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// model sends numbered events from a local input and from a writer, and knows what must come out.
// An event's message is "SOURCE NUMBER PADDING", and its number decides what the filters do to it.
type model struct {
	*rig
	random     *rand.Rand
	workers    int
	queue      string
	withSerial bool

	sent            map[string]int // by source
	entries         uint64
	seen, delivered transcript
	busy            atomic.Int32
	mu              sync.Mutex
	unacknowledged  map[string][]int // by source, the number that each batch ends at
}

func TestEventsKeepTheirOrderThroughRandomChainsReloadsAndStops(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inBubble(t, func(_ *testing.T, r *rig) { newModel(r, seed).run() })
		})
	}
}

func newModel(r *rig, seed uint64) *model {
	m := &model{rig: r, random: rand.New(rand.NewPCG(seed, 0)), sent: map[string]int{}, unacknowledged: map[string][]int{}}
	m.workers = 1 + m.random.IntN(4)
	m.queue = []string{"memory", "wal"}[seed%2]
	m.withSerial = seed%3 != 0
	inputs := sdk.Size(128<<10) << m.random.IntN(4)
	r.logLevel = slog.LevelError + 1
	r.adjust = func(plan *config.Plan) {
		plan.Workers = m.workers
		plan.Inputs = inputs
		plan.Queues = 1 << 20
	}
	r.write = m.deliver
	m.addFilters()
	return m
}

func parseMessage(e *event.Event) (source string, number int) {
	source, rest, _ := strings.Cut(e.Message().String(), " ")
	digits, _, _ := strings.Cut(rest, " ")
	number, _ = strconv.Atoi(digits)
	return source, number
}

func name(e *event.Event) string { return fmt.Sprintln(parseMessage(e)) }

// copies is how many events the "reshape" filter makes of one.
func copies(number int) int {
	switch {
	case number%7 == 0:
		return 0
	case number%211 == 0:
		return 150
	}
	return 1
}

// flaky fails whole calls now and then, as the contract allows.
type flaky struct{ calls *atomic.Int64 }

func (f flaky) Filter(context.Context, []*event.Event) error {
	if f.calls.Add(1)%23 == 0 {
		return errors.New("not now")
	}
	return nil
}

func (m *model) addFilters() {
	m.stateless("reshape", func(_ context.Context, e *event.Event) error {
		_, number := parseMessage(e)
		if copies(number) == 0 {
			e.Drop()
		}
		for range copies(number) - 1 {
			e.Clone()
		}
		return nil
	})
	m.stateless("slow", func(_ context.Context, e *event.Event) error {
		if int(m.busy.Add(1)) > m.workers+maxSpareWorkers {
			m.t.Error("more filters run than there are workers")
		}
		defer m.busy.Add(-1)
		if _, number := parseMessage(e); number%13 == 0 {
			time.Sleep(time.Duration(number%5) * time.Millisecond)
		}
		return nil
	})
	m.stateless("panics", func(_ context.Context, e *event.Event) error {
		if _, number := parseMessage(e); number%97 == 0 {
			panic("no")
		}
		return nil
	})
	m.serial("serial", func(_ context.Context, e *event.Event) error {
		m.seen.add(name(e))
		return nil
	})
	for _, id := range []string{"flaky", "blockingFlaky"} {
		calls := new(atomic.Int64)
		m.filters[id] = func() sdk.Filter { return flaky{calls} }
	}
}

// chain always has "reshape" and then perhaps "serial", with other filters anywhere around them.
func (m *model) chain() string {
	filters := []string{"reshape"}
	if m.withSerial {
		filters = append(filters, "serial")
	}
	for _, other := range []string{"slow", "panics", "flaky", "blockingFlaky"} {
		if m.random.IntN(2) == 0 {
			// A filter keeps its side of the two, since events resume behind the last that they passed.
			at := map[string]int{"slow": 0, "panics": m.workers % 2 * len(filters), "flaky": len(filters), "blockingFlaky": len(filters)}[other]
			filters = slices.Insert(filters, at, other)
		}
	}
	return withFilters(filters...) + "queue = '" + m.queue + "'"
}

func (m *model) deliver(_ context.Context, _ string, d *sdk.Delivery) error {
	time.Sleep(3 * time.Millisecond)
	for e := range d.Events() {
		m.delivered.add(name(e))
	}
	return nil
}

func (m *model) run() {
	keys := m.chain()
	m.configure("", keys)
	m.start()
	for range 40 {
		switch step := m.random.IntN(20); {
		case step < 8:
			m.send("local")
		case step < 13:
			m.send("writer")
		case step < 16:
			time.Sleep(time.Duration(m.random.IntN(30)) * time.Millisecond)
		case step < 19:
			keys = m.chain()
			m.reload(keys)
		default:
			m.stopAtOnce()
			m.start()
		}
	}
	m.stopClean()

	for source, sent := range m.sent {
		var want []string
		for number := range sent {
			want = append(want, slices.Repeat([]string{fmt.Sprintln(source, number)}, copies(number))...)
		}
		m.compare("were delivered", source, &m.delivered, want)
		if m.withSerial {
			m.compare("reached the serial filter", source, &m.seen, want)
		}
		if left := m.unacknowledged[source]; len(left) > 0 {
			m.t.Errorf("%d batches from %s were never acknowledged", len(left), source)
		}
	}
}

// stopAtOnce leaves the filters no time, so that most of what the lanes hold is saved as it is.
func (m *model) stopAtOnce() {
	p := m.current.Load().pipelines[0]
	r := p.parts.Load().outputs[0].runner.Load()
	r.close(m.t.Context()) // a write that is interrupted would be made again
	p.queues.Spill()
	p.stopFiltering(time.Second)
	ctx, cancel := context.WithCancel(m.t.Context())
	cancel()
	if err := m.Stop(ctx); err != nil {
		m.t.Error(err)
	}
}

func (m *model) send(source string) {
	events, padding := 1+m.random.IntN(1<<m.random.IntN(9)), strings.Repeat("x", m.random.IntN(200))
	batch, err := m.sink.NewBatch(m.t.Context(), events*(len(padding)+32)+64)
	if err != nil {
		m.t.Fatal(err)
	}
	for range events {
		batch.AppendLine(fmt.Appendf(nil, "%s %d %s", source, m.sent[source], padding), 0)
		m.sent[source]++
	}
	end := m.sent[source]
	m.mu.Lock()
	m.unacknowledged[source] = append(m.unacknowledged[source], end)
	m.mu.Unlock()
	safe := func(err error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if due := m.unacknowledged[source][0]; err != nil || end != due {
			m.t.Errorf("the batch of %s up to %d got %v, and that up to %d was due", source, end, err, due)
		}
		m.unacknowledged[source] = m.unacknowledged[source][1:]
	}
	if source == "local" {
		m.sink.Emit(batch, safe)
		return
	}
	m.entries++
	entry := intake.WriterEntry{Stamp: event.Stamp{Writer: source, Sequence: m.entries, Time: 1}, Batch: batch, MaxWriters: 1}
	if err := m.sink.EmitFrom(entry, safe); err != nil {
		m.t.Fatal(err)
	}
}

func (m *model) compare(what, source string, all *transcript, want []string) {
	got := slices.DeleteFunc(all.all(), func(text string) bool { return !strings.HasPrefix(text, source) })
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			m.t.Errorf("of the events that %s, number %d is %q, want %q", what, i, got[i], want[i])
			return
		}
	}
	if len(got) != len(want) {
		m.t.Errorf("%d events from %s %s, want %d", len(got), source, what, len(want))
	}
}
