package merge

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
	"github.com/pipeline/pipeline/core/wal"
)

// model has writers that run at their own pace, and a consumer that acknowledges late, gives up what
// it has not acknowledged, seeks and crashes. Whatever happens, each release must be the next entry
// in the sorted list of all that the writers will ever send.
type model struct {
	t       *testing.T
	random  *rand.Rand
	log     testLog
	writers []string
	scripts map[string][]event.Stamp // what each writer sends, in order
	sent    map[string]int
	sorted  []event.Stamp

	merge    *Merge
	progress Progress
	acked    int // the index in sorted of the first entry not acknowledged
	unacked  []Head
	saved    map[string]int // acked, for each cursor ever committed
	seeks    bool
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{t: t, random: rand.New(rand.NewPCG(seed, 0)), scripts: map[string][]event.Stamp{}, sent: map[string]int{}, saved: map[string]int{}}
	m.seeks = seed%2 == 0 // the other runs delete segments
	for w := range 1 + m.random.IntN(6) {
		writer := fmt.Sprint("w", w)
		m.writers = append(m.writers, writer)
		s, script := event.Stamp{Writer: writer, Time: 1}, []event.Stamp{}
		for range m.random.IntN(40) {
			gap := m.random.Int64N(3) // often a tie
			if gap > 0 && m.random.IntN(2) == 0 {
				script = append(script, event.Stamp{Writer: writer, Sequence: s.Sequence, Time: s.Time + gap - 1, Frontier: true})
				if n := len(script); n > 1 && m.random.IntN(2) == 0 {
					script[n-2], script[n-1] = script[n-1], script[n-2] // it overtakes its entry
				}
			}
			s.Sequence, s.Time = s.Sequence+1+m.random.Uint64N(2), s.Time+gap
			script, m.sorted = append(script, s), append(m.sorted, s)
		}
		m.scripts[writer] = append(script, event.Stamp{Writer: writer, Sequence: s.Sequence, Time: math.MaxInt64, Frontier: true})
	}
	slices.SortStableFunc(m.sorted, func(a, b event.Stamp) int { return cmp.Compare(a.Time, b.Time) })
	m.boot(vfs.NewMem())
	return m
}

func (m *model) boot(disk *vfs.Mem) {
	m.log = open(m.t, disk, 16<<10)
	cursor, found := m.log.Cursor("out")
	m.acked = 0
	if found {
		m.acked = m.saved[fmt.Sprintf("%d %x", cursor.Position, cursor.State)]
	}
	m.restart(Decode(cursor))
	m.log.Start()
}

func (m *model) restart(p Progress) {
	m.progress, m.unacked = p, nil
	m.merge = New(m.log.Log, p, Options{Writers: m.writers})
	m.merge.maxAhead = m.random.IntN(4 * len(m.writers)) // so that readers fall behind each other
	m.commit()
}

func (m *model) commit() {
	cursor := wal.Cursor{Position: m.progress.Floor(), State: m.progress.Encode()}
	m.saved[fmt.Sprintf("%d %x", cursor.Position, cursor.State)] = m.acked
	if m.seeks {
		m.log.Commit("retain", wal.Cursor{})
	}
	m.log.Commit("out", cursor)
}

func (m *model) send(writer string, n int) {
	for script := m.scripts[writer]; n > 0 && m.sent[writer] < len(script); n-- {
		m.log.append(script[m.sent[writer]])
		m.sent[writer]++
	}
}

func (m *model) take(n int) {
	for range n {
		head, wait, err := m.merge.Next()
		must(m.t, err)
		if wait != nil {
			return
		}
		if i := m.acked + len(m.unacked); i >= len(m.sorted) || head.Stamp != m.sorted[i] || head.Late {
			m.t.Fatalf("release %d is %s, want the next of %v", i, names([]Head{head}), m.sorted[i:])
		}
		m.unacked = append(m.unacked, head)
	}
}

func (m *model) ack(n int) {
	for ; n > 0 && len(m.unacked) > 0; n-- {
		m.progress.Advance(m.unacked[0])
		m.acked, m.unacked = m.acked+1, m.unacked[1:]
	}
	if len(m.unacked) == 0 {
		m.progress.Raise(m.merge.Floor())
	}
	m.commit()
}

// seek goes back to the time of an entry that was acknowledged, so no earlier one is still to come.
func (m *model) seek() {
	time := m.sorted[m.random.IntN(m.acked)].Time
	mark, err := m.log.FindTime(time)
	must(m.t, err)
	m.acked = slices.IndexFunc(m.sorted, func(s event.Stamp) bool { return s.Time >= time })
	m.restart(Since(mark.Position, m.log.Status().End.Position, time))
}

// crash cuts the power, and has each writer go on after the last of its entries that survived.
func (m *model) crash() {
	disk := m.log.disk.PowerCut(m.random)
	must(m.t, m.log.Close())
	m.boot(disk)
	clear(m.sent)
	for _, w := range m.log.Writers() {
		m.sent[w.Last.Writer] = 1 + slices.Index(m.scripts[w.Last.Writer], w.Last)
	}
}

func TestRandomWritersSeeksAndCrashesGiveExactlyTheSortedOrder(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			m := newModel(t, seed)
			for range 300 {
				switch n, dice := 1+m.random.IntN(5), m.random.IntN(100); {
				case dice < 30:
					m.send(m.writers[m.random.IntN(len(m.writers))], n)
				case dice < 45:
					m.log.sync()
				case dice < 70:
					m.take(n)
				case dice < 88:
					m.ack(n)
				case dice < 92:
					must(t, m.log.Flush())
				case dice < 95:
					m.restart(m.progress)
				case dice < 97:
					m.crash()
				case m.seeks && m.acked > 0:
					m.seek()
				}
			}
			for _, writer := range m.writers {
				m.send(writer, math.MaxInt)
			}
			m.log.sync()
			m.take(math.MaxInt)
			m.ack(math.MaxInt)
			if end := m.log.Status().End.Position; m.acked != len(m.sorted) || m.progress.Floor() != end {
				t.Errorf("%d of %d entries came out, and the log is kept from %d of %d", m.acked, len(m.sorted), m.progress.Floor(), end)
			}
		})
	}
}
