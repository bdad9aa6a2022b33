package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

const patience = 30 * time.Second

var (
	accept = delivery.Answer{}
	retry  = delivery.Answer{Verdict: delivery.Retry, Cause: errors.New("try later")}
	reject = delivery.Answer{Verdict: delivery.Rejected, Cause: errors.New("never")}
)

// fixture is a log on a filesystem in memory. Its events are lines that start with their number.
type fixture struct {
	*Log
	t        testing.TB
	options  Options
	disk     *vfs.Mem
	budget   *accounting.Budget
	inputs   *accounting.Account
	accounts []*accounting.Account
	warnings lockedBuffer
	numbered int
	frontier atomic.Int64
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) count(s string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), s)
}

func memoryQueues() Options { return Options{} }
func walQueues() Options    { return Options{WAL: &WALOptions{MaxSize: 64 << 20}} }

var marks = accounting.Watermarks{High: 0.8, Low: 0.6}

func newFixture(t testing.TB, o Options, budget int64) *fixture {
	pool := accounting.NewPool(nil)
	f := &fixture{t: t, options: o, disk: vfs.NewMem(), budget: pool.NewBudget(budget, marks),
		inputs: pool.NewBudget(256<<20, marks).Open("inputs")}
	f.options.Pipeline, f.options.DataDir, f.options.LocalFrontier = "p", "/data", f.frontier.Load
	f.options.Log = slog.New(slog.NewTextHandler(&f.warnings, nil))
	f.open()
	t.Cleanup(func() { f.close() })
	return f
}

func (f *fixture) open() {
	f.t.Helper()
	var err error
	if f.Log, err = open(f.options, f.disk); err != nil {
		f.t.Fatal(err)
	}
}

// close checks that the log gives back every byte and every file.
func (f *fixture) close() Leftover {
	f.t.Helper()
	left, err := f.Close()
	if err != nil && left.Lost == 0 {
		f.t.Errorf("Close: %v", err)
	}
	if f.t.Failed() {
		return left
	}
	for _, account := range f.accounts {
		if err := account.Close(); err != nil {
			f.t.Error(err)
		}
	}
	f.accounts = nil
	if used := f.inputs.Usage().Used; used != 0 {
		f.t.Errorf("the input account still holds %d bytes", used)
	}
	if n := f.disk.OpenFiles(); n != 0 {
		f.t.Errorf("%d files are still open", n)
	}
	return left
}

func (f *fixture) restart() Leftover {
	f.t.Helper()
	left := f.close()
	f.open()
	return left
}

// restartOn goes on from a copy of the disk, as after a crash.
func (f *fixture) restartOn(disk *vfs.Mem) {
	f.t.Helper()
	f.disk.SetHook(nil)
	f.close()
	f.disk = disk
	f.open()
}

func (f *fixture) subscribe(s Subscription) *Queue {
	f.t.Helper()
	if s.Name == "" {
		s.Name = "out"
	}
	s.Account = f.budget.Open(s.Name)
	f.accounts = append(f.accounts, s.Account)
	q, err := f.Subscribe(s)
	if err != nil {
		f.t.Fatal(err)
	}
	return q
}

func (f *fixture) only(s Subscription) *Queue {
	f.t.Helper()
	defer f.Start()
	return f.subscribe(s)
}

func line(number, size int) []byte {
	return fmt.Appendf(nil, "%d %s", number, strings.Repeat(string(rune('a'+number%26)), size))
}

// batch returns the next events, in a buffer that they fill.
func (f *fixture) batch(events, size int) *event.Batch {
	buffer, _ := f.inputs.Alloc(events*(size+13)+32, accounting.Overdraft)
	b := event.NewBatch(buffer)
	for range events {
		b.AppendLine(line(f.numbered, size), 0)
		f.numbered++
	}
	return b
}

// send appends an entry in the background, and returns the result of its Safe.
func (f *fixture) send(e Entry) <-chan error {
	safe, log := make(chan error, 1), f.Log
	e.Safe = func(err error) { safe <- err }
	if e.Stamp.Time == 0 {
		e.Stamp.Time = time.Now().UnixNano()
	}
	go func() {
		if err := log.Append(context.Background(), e); err != nil {
			safe <- err
		}
	}()
	return safe
}

func (f *fixture) await(safe <-chan error) {
	f.t.Helper()
	select {
	case err := <-safe:
		if err != nil {
			f.t.Fatal(err)
		}
	case <-time.After(patience):
		f.t.Fatal("the entry never became safe")
	}
}

func (f *fixture) add(events, size int) {
	f.t.Helper()
	f.await(f.send(Entry{Batch: f.batch(events, size)}))
}

// flood appends entries in the background, and returns the result of the last one's Safe.
func (f *fixture) flood(entries, events, size int) <-chan error {
	safe, log := make(chan error, 1), f.Log
	batches := make([]*event.Batch, entries)
	for i := range batches {
		batches[i] = f.batch(events, size)
	}
	go func() {
		for _, b := range batches {
			_ = log.Append(context.Background(), Entry{Batch: b, Stamp: event.Stamp{Time: time.Now().UnixNano()}})
		}
		_ = log.Append(context.Background(), Entry{Safe: func(err error) { safe <- err }})
	}()
	return safe
}

func numberOf(e *event.Event) int {
	digits, _, _ := bytes.Cut(e.Message().Bytes(), []byte(" "))
	number, _ := strconv.Atoi(string(digits))
	return number
}

func even(e *event.Event) bool { return numberOf(e)%2 == 0 }

// taken is a copy of a delivery that has been written.
type taken struct {
	id      delivery.ID
	epoch   uint64
	numbers []int
	offsets []uint64
	json    string
}

func (f *fixture) take(q *Queue) taken {
	f.t.Helper()
	got, ok := f.takeWithin(q, patience)
	if !ok {
		f.t.Fatalf("no delivery came: %+v", q.Status())
	}
	return got
}

func (f *fixture) takeWithin(q *Queue, wait time.Duration) (taken, bool) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	d, err := q.Next(ctx)
	if err != nil {
		return taken{}, false
	}
	defer q.Written(d)
	got := taken{id: d.ID, epoch: d.Epoch}
	var json []byte
	for _, span := range d.Spans {
		start := len(got.offsets)
		for e := range event.Events(span) {
			got.numbers, got.offsets, json = append(got.numbers, numberOf(e)), append(got.offsets, e.Offset()), e.AppendJSON(json)
			if text := e.Message().Bytes(); len(text) > 0 {
				if size := len(text) - bytes.IndexByte(text, ' ') - 1; !bytes.Equal(text, line(numberOf(e), size)) {
					f.t.Errorf("an event was altered: %.40q", text)
				}
			}
		}
		if len(got.offsets)-start != span.Count || span.First != got.offsets[start] || span.Time == 0 {
			f.t.Errorf("a span says first %d, count %d, time %d, but holds %v", span.First, span.Count, span.Time, got.offsets[start:])
		}
	}
	got.json = string(json)
	return got, true
}

func (f *fixture) expectNothing(q *Queue) {
	f.t.Helper()
	if got, ok := f.takeWithin(q, 20*time.Millisecond); ok {
		f.t.Fatalf("unexpected delivery of %v", got.numbers)
	}
}

func (f *fixture) answer(q *Queue, got taken, answer delivery.Answer) {
	f.t.Helper()
	if err := q.Answer(got.id, answer); err != nil {
		f.t.Fatal(err)
	}
}

// expect accepts deliveries until it has as many events as want, and compares them.
func (f *fixture) expect(q *Queue, want []int) {
	f.t.Helper()
	var numbers []int
	for len(numbers) < len(want) {
		got := f.take(q)
		numbers = append(numbers, got.numbers...)
		f.answer(q, got, accept)
	}
	same(f.t, numbers, want)
}

func same[T comparable](t testing.TB, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		i := 0
		for i < min(len(got), len(want)) && got[i] == want[i] {
			i++
		}
		t.Fatalf("got %d items and want %d; from index %d, got %v and want %v",
			len(got), len(want), i, got[i:min(i+10, len(got))], want[i:min(i+10, len(want))])
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func count(first, end, step int) []int {
	var numbers []int
	for n := first; n < end; n += step {
		numbers = append(numbers, n)
	}
	return numbers
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func (f *fixture) drain() {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := f.Drained(ctx); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) deadLetters(output string) (numbers []int, reasons []string) {
	f.t.Helper()
	if err := f.DeadLetters(output, func(letter DeadLetter) error {
		numbers, reasons = append(numbers, numberOf(letter.Event)), append(reasons, letter.Reason)
		return nil
	}); err != nil {
		f.t.Fatal(err)
	}
	return numbers, reasons
}
