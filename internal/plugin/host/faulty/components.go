package faulty

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// input emits the numbers from 1 to Count, one a batch, and trips halfway. It notes the last safe one
// in its file, and starts after that.
type input struct {
	base
	saving sync.Mutex
	safe   atomic.Int64
	due    atomic.Bool
}

func (in *input) Run(ctx context.Context, sink sdk.Sink) error {
	saved, _ := os.ReadFile(string(in.Path))
	safe, _ := strconv.Atoi(string(saved))
	for n := safe + 1; n <= in.Count; n++ {
		if n == in.Count/2 {
			if err := in.strike(event.Text(Trip)); err != nil {
				return err
			}
		}
		batch, err := sink.NewBatch(ctx, 0)
		if err != nil {
			return err
		}
		batch.AppendLine(fmt.Appendf(nil, "%0*d", in.Size, n), 0)
		sink.Emit(batch, func(err error) {
			if err != nil {
				return
			}
			in.safe.Store(int64(n))
			if !in.due.Swap(true) {
				time.AfterFunc(5*time.Millisecond, func() { _ = in.save() })
			}
		})
	}
	<-ctx.Done()
	return nil
}

func (in *input) save() error {
	in.saving.Lock()
	defer in.saving.Unlock()
	if !in.due.Swap(false) {
		return nil
	}
	next := string(in.Path) + ".new"
	return errors.Join(os.WriteFile(next, fmt.Append(nil, in.safe.Load()), 0o600), os.Rename(next, string(in.Path)))
}

func (in *input) Close() error { return in.save() }

// filter marks each event as seen, drops "drop", doubles "clone", and gives "grow" Size bytes.
type filter struct{ base }

func (f *filter) Filter(_ context.Context, events []*event.Event) error {
	for _, e := range events {
		if err := f.strike(e.Message()); err != nil {
			return err
		}
		e.Set(event.PathOf("seen"), event.Boolean(true))
		switch e.Message().String() {
		case "drop":
			e.Drop()
		case "clone":
			e.Clone().Tag("copy")
		case "grow":
			e.Set(event.PathOf("padding"), event.TextBytes(bytes.Repeat([]byte("x"), f.Size)))
		}
	}
	return nil
}

// counter is a filter that keeps state: it numbers the events in "seen". It emits Count events each
// time, which are numbered from 0 and Size bytes long, and then one that holds its count.
type counter struct {
	filter
	seen    int64
	emitted int
}

func (*counter) Serial() bool { return true }

func (*counter) Interval() time.Duration { return time.Second }

func (c *counter) Filter(ctx context.Context, events []*event.Event) error {
	if err := c.filter.Filter(ctx, events); err != nil {
		return err
	}
	for _, e := range events {
		c.seen++
		e.Set(event.PathOf("seen"), event.Int(c.seen))
	}
	return nil
}

func (c *counter) Emit(_ context.Context, out *event.Batch, last bool) (more bool, err error) {
	for ; c.emitted < c.Count; c.emitted++ {
		line := fmt.Appendf(nil, "%0*d", c.Size, c.emitted)
		if out.Len() > 0 && !out.Fits(len(line)) {
			return true, nil
		}
		out.AppendLine(line, 0)
	}
	c.emitted = 0
	out.AppendLine(fmt.Appendf(nil, "count=%d last=%v", c.seen, last), 0)
	return false, c.strike(event.Text(Trip))
}

// output appends messages to its file, at once or at a checkpoint. It rejects "reject", and wants
// "retry" again at the first attempt.
type output struct {
	base
	mu       sync.Mutex
	lines    []byte
	receipts []*sdk.Receipt
}

// Open cuts off half a line, which a kill during a checkpoint leaves. Those events come again.
func (o *output) Open(ctx context.Context, env sdk.Env) error {
	if text, err := os.ReadFile(string(o.Path)); err == nil {
		if err := os.Truncate(string(o.Path), int64(bytes.LastIndexByte(text, '\n')+1)); err != nil {
			return err
		}
	}
	return o.base.Open(ctx, env)
}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	var lines []byte
	for e := range d.Events() {
		switch message := e.Message(); {
		case o.name == "unknown":
			if o.trips(message) {
				o.answerStrangers(d)
			}
		case message.String() == "reject":
			d.Reject(e.Offset(), "it asked for it")
			continue
		case message.String() == "retry" && d.ID.Attempt == 1:
			d.Retry(e.Offset(), "it is too early")
			continue
		default:
			if err := o.strike(message); err != nil {
				return &sdk.RetryAfter{Err: err, Delay: 25 * time.Millisecond}
			}
		}
		lines = append(append(lines, e.Message().Bytes()...), '\n')
	}
	o.mu.Lock()
	o.lines = append(o.lines, lines...)
	if o.Checkpoint == 0 {
		o.mu.Unlock()
		return o.Flush(ctx)
	}
	defer o.mu.Unlock()
	o.receipts = append(o.receipts, d.Defer())
	if len(o.receipts) == 1 {
		time.AfterFunc(o.Checkpoint, func() { _ = o.Flush(ctx) })
	}
	return nil
}

// answerStrangers rejects deliveries that it was not sent, the next ones among them.
func (*output) answerStrangers(d *sdk.Delivery) {
	for i := range uint64(1000) {
		for _, id := range []delivery.ID{{Run: d.ID.Run, Serial: d.ID.Serial + 1 + i, Attempt: 1}, {Run: d.ID.Run + 1, Serial: i, Attempt: 1}} {
			_ = d.Queue.Answer(id, delivery.Answer{Verdict: delivery.Rejected})
		}
	}
}

func (o *output) Flush(context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	file, err := os.OpenFile(string(o.Path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = file.Write(o.lines)
		err = errors.Join(err, file.Close())
	}
	for _, receipt := range o.receipts {
		receipt.Done(err)
	}
	o.lines, o.receipts = o.lines[:0], nil
	return err
}
