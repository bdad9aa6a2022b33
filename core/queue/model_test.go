package queue

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

// model drives one WAL-backed queue at random, and knows what it must deliver.
type model struct {
	*fixture
	random *rand.Rand
	config Subscription
	queue  *Queue

	writers []event.Stamp // the least that each may send next
	sent    []sentEvent   // in the order of the log
	want    []int         // what is due from the last seek on, in order, as far as it is certain

	cursor    int // in want: the next to be delivered for the first time
	unsure    int // after a crash, the cursor may be back as far as this; otherwise -1
	wanted    func(sentEvent) bool
	inFlight  []flight
	due       []flight
	staleOnes []delivery.ID
}

type sentEvent struct {
	event.Stamp
	number int
}

type flight struct {
	taken
	index int // in want, of its first event
}

func TestRandomWritersAnswersSeeksAndCrashesKeepTheOrder(t *testing.T) {
	bothOrders(t, func(t *testing.T, byTime bool) {
		for seed := range uint64(16) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				m := newModel(t, seed, byTime)
				for range 250 {
					m.step()
				}
				m.finish()
			})
		}
	})
}

func newModel(t *testing.T, seed uint64, byTime bool) *model {
	random := rand.New(rand.NewPCG(seed, 0))
	m := &model{random: random, unsure: -1, wanted: func(sentEvent) bool { return true },
		fixture: newFixture(t, walOf(1<<20, time.Hour), []int64{12 << 10, 40 << 10, 1 << 20}[random.IntN(3)]),
		config:  Subscription{ByTime: byTime, MaxEvents: 1 + random.IntN(30), MaxInFlight: 4}}
	if random.IntN(2) == 0 {
		m.config.When = even
	}
	if random.IntN(4) == 0 {
		m.config.MaxQueuedEvents = 1 + random.IntN(30)
	}
	for i := range 1 + random.IntN(5) {
		m.writers = append(m.writers, event.Stamp{Writer: fmt.Sprint("w", i), Time: 1})
		m.config.Writers = append(m.config.Writers, m.writers[i].Writer)
	}
	m.queue = m.only(m.config)
	return m
}

func (m *model) step() {
	switch n := m.random.IntN(100); {
	case n < 30:
		m.write()
	case n < 40:
		m.promise(m.random.IntN(len(m.writers)), m.random.Int64N(6))
	case n < 70:
		m.receive()
	case n < 93:
		m.reply(m.random.IntN(3) > 0)
	case n < 95:
		equal(m.t, "Update", m.queue.Update(m.config), nil)
	case n < 97:
		m.move()
	default:
		m.interrupt(n == 99)
	}
	if usage := m.queue.memory.account.Usage(); usage.Used > usage.Max {
		m.t.Fatalf("the queue is past its max: %+v", usage)
	}
}

func (m *model) write() {
	w := &m.writers[m.random.IntN(len(m.writers))]
	w.Sequence++
	w.Time += m.random.Int64N(3) // so that ties are common
	events := 1 + m.random.IntN(12)
	for i := range events {
		m.sent = append(m.sent, sentEvent{*w, m.numbered + i})
	}
	m.await(m.send(Entry{Stamp: *w, Batch: m.batch(events, m.random.IntN(300))}))
}

func (m *model) promise(writer int, ahead int64) {
	w := &m.writers[writer]
	m.declare(w.Writer, int(w.Sequence), w.Time+ahead)
	w.Time += ahead + 1
}

// foresee works out want. In time order an event is certain once no writer can get before it.
func (m *model) foresee() {
	events := slices.Clone(m.sent)
	if m.config.ByTime {
		slices.SortStableFunc(events, func(a, b sentEvent) int { return byStamp(a.Stamp, b.Stamp) })
	}
	least := slices.MinFunc(m.writers, byStamp)
	m.want = m.want[:0]
	for _, e := range events {
		if m.config.ByTime && byStamp(e.Stamp, least) > 0 {
			break
		}
		if m.wanted(e) && (m.config.When == nil || e.number%2 == 0) {
			m.want = append(m.want, e.number)
		}
	}
}

func byStamp(a, b event.Stamp) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), strings.Compare(a.Writer, b.Writer))
}

func (m *model) receive() bool {
	if len(m.due) > 0 {
		first, again := m.due[0], m.take(m.queue)
		equal(m.t, "the redelivery", again.json, first.json)
		m.due, m.inFlight = m.due[1:], append(m.inFlight, flight{again, first.index})
		return true
	}
	m.foresee()
	if len(m.inFlight) == m.config.MaxInFlight || !m.mustDeliver() {
		return false
	}
	got := m.take(m.queue)
	if m.unsure >= 0 {
		at := slices.Index(m.want, got.numbers[0])
		if at < m.unsure || at > m.cursor {
			m.t.Fatalf("after a crash it goes on from item %d, not between %d and %d", at, m.unsure, m.cursor)
		}
		m.cursor, m.unsure = at, -1
	}
	same(m.t, got.numbers, m.want[m.cursor:min(m.cursor+len(got.numbers), len(m.want))])
	m.inFlight = append(m.inFlight, flight{got, m.cursor})
	m.cursor += len(got.numbers)
	return true
}

// mustDeliver reports whether the next event is so early that no tie can hold it back.
func (m *model) mustDeliver() bool {
	return m.cursor < len(m.want) &&
		(!m.config.ByTime || m.sent[m.want[m.cursor]].Time < slices.MinFunc(m.writers, byStamp).Time)
}

func (m *model) reply(accepted bool) {
	for _, id := range m.staleOnes {
		equal(m.t, "an answer from before a seek or a restart", m.queue.Answer(id, accept), delivery.ErrStale)
	}
	m.staleOnes = nil
	if len(m.inFlight) == 0 {
		return
	}
	i := m.random.IntN(len(m.inFlight))
	f := m.inFlight[i]
	m.inFlight = slices.Delete(m.inFlight, i, i+1)
	if accepted {
		m.answer(m.queue, f.taken, accept)
		return
	}
	m.answer(m.queue, f.taken, retry)
	m.due = append(m.due, f)
	slices.SortFunc(m.due, func(a, b flight) int { return a.index - b.index })
}

// abandon forgets the deliveries in flight, and goes back to the first of them.
func (m *model) abandon() {
	for _, f := range slices.Concat(m.inFlight, m.due) {
		m.cursor, m.staleOnes = min(m.cursor, f.index), append(m.staleOnes, f.id)
	}
	m.inFlight, m.due = nil, nil
}

func (m *model) move() {
	m.abandon()
	m.cursor, m.unsure = 0, -1
	offset, end := m.random.IntN(m.numbered+1), m.numbered
	if offset == end || !m.config.ByTime || m.random.IntN(2) == 0 {
		m.seek(m.queue, Target{Offset: uint64(offset)})
		m.wanted = func(e sentEvent) bool { return e.number >= offset }
		return
	}
	since := m.sent[offset].Time
	m.seek(m.queue, Target{Time: time.Unix(0, since)})
	m.wanted = func(e sentEvent) bool { return e.Time >= since || e.number >= end }
}

func (m *model) interrupt(crash bool) {
	m.abandon()
	if crash {
		m.unsure = 0
		m.restartOn(m.disk.PowerCut(m.random))
	} else {
		m.restart()
	}
	m.queue = m.only(m.config)
}

func (m *model) finish() {
	for i := range m.writers {
		m.promise(i, 1<<20)
	}
	m.writers[0].Sequence++
	m.writers[0].Time = 1 << 21 // an event that is sure to be due, whatever a crash has undone
	m.sent = append(m.sent, sentEvent{m.writers[0], m.numbered}, sentEvent{m.writers[0], m.numbered + 1})
	m.await(m.send(Entry{Stamp: m.writers[0], Batch: m.batch(2, 1)}))
	for i := range m.writers {
		m.promise(i, 1<<22)
	}
	for m.receive() || len(m.inFlight) > 0 {
		m.reply(true)
	}
	equal(m.t, "events delivered", m.cursor, len(m.want))
	eventually(m.t, "all is committed", func() bool {
		_, delivered := m.takeWithin(m.queue, time.Millisecond)
		equal(m.t, "a delivery too many", delivered, false)
		return m.queue.Status().Lag == 0
	})
	equal(m.t, "idle memory", m.queue.memory.account.Usage().Used, 0)
	equal(m.t, "late", m.queue.Status().Late, 0)
}

// A power cut at any operation may repeat events. But each that was acknowledged has been accepted,
// or is a dead letter, or is delivered afterwards.
func TestAPowerCutAtAnyOperationLosesNoAcknowledgedEvent(t *testing.T) {
	type cut struct {
		disk         *vfs.Mem
		safe, passed int
	}
	bothOrders(t, func(t *testing.T, byTime bool) {
		f := newFixture(t, walOf(16<<10, 0), 16<<10)
		s := Subscription{ByTime: byTime, MaxEvents: 7}
		q := f.only(s)
		var mu sync.Mutex
		var cuts []cut
		var safe, passed atomic.Int64
		rejected, random := map[int]bool{}, rand.New(rand.NewPCG(1, 1))
		f.disk.SetHook(func(op vfs.Op, _ string) error {
			mu.Lock()
			if op != vfs.OpRead && op != vfs.OpOpen {
				acknowledged := int(safe.Load())
				cuts = append(cuts, cut{f.disk.PowerCut(random), acknowledged, int(passed.Load())})
			}
			mu.Unlock()
			return nil
		})
		for round := range 30 {
			f.add(10, 100)
			for safe.Store(int64(f.numbered)); int(passed.Load()) < f.numbered-15; {
				got, answer := f.take(q), accept
				passed.Add(int64(len(got.numbers)))
				if round%5 == 0 {
					answer = reject
					for _, n := range got.numbers {
						rejected[n] = true
					}
				}
				f.answer(q, got, answer)
			}
		}
		f.close()
		f.disk.SetHook(nil)

		for _, c := range cuts {
			f.disk = c.disk
			f.open()
			q, found := f.only(s), map[int]bool{}
			for q.Status().Lag > 0 {
				got := f.take(q)
				f.answer(q, got, accept)
				for _, n := range got.numbers {
					found[n] = true
				}
			}
			letters, _ := f.deadLetters("")
			for n := range c.safe {
				if !found[n] && (n >= c.passed || rejected[n] && !slices.Contains(letters, n)) {
					t.Fatalf("event %d is lost, with %d acknowledged and %d answered", n, c.safe, c.passed)
				}
			}
			f.close()
		}
	})
}
