package sdk_test

import (
	"context"
	"fmt"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func ExampleNewSpec() {
	type config struct {
		Interval time.Duration `toml:"interval" default:"1s" help:"The time between checkpoints."`
	}
	spec := sdk.NewSpec("ledger", "Keeps orders.", func(c config) (sdk.Output, error) {
		if c.Interval > time.Minute {
			return nil, sdk.Invalid("interval", "is %v, and may be at most 1m", c.Interval)
		}
		return &ledger{}, nil
	})
	_, err := spec.Build(config{Interval: time.Hour})
	fmt.Println(err)
	// Output: interval: is 1h0m0s, and may be at most 1m
}

// ledger takes a copy of each order, and answers at its next checkpoint.
type ledger struct {
	orders   []string
	receipts []*sdk.Receipt
}

func (l *ledger) Write(_ context.Context, d *sdk.Delivery) error {
	for e := range d.Events() {
		if order := e.Get(event.PathOf("order")); order.Exists() {
			l.orders = append(l.orders, order.String())
		} else {
			d.Reject(e.Offset(), "it names no order")
		}
	}
	l.receipts = append(l.receipts, d.Defer())
	return nil
}

func (l *ledger) checkpoint() {
	fmt.Println("saved", l.orders)
	for _, receipt := range l.receipts {
		receipt.Done(nil)
	}
	*l = ledger{}
}

// printingQueue stands in for the daemon.
type printingQueue struct{ delivery.Queue }

func (printingQueue) Answer(id delivery.ID, answer delivery.Answer) error {
	fmt.Println("delivery", id.Serial, "is answered")
	for _, result := range answer.Except {
		fmt.Println("dead letter at offset", result.Offset, "because", result.Reason)
	}
	return nil
}

// An output may answer for single events, and may put its answer off until its own checkpoint.
func ExampleOutput_checkpoint() {
	batch := event.NewBatch(nil)
	batch.AppendJSON([]byte(`[{"order":"A1"},{"note":"hello"},{"order":"B2"}]`))
	output := &ledger{}
	err := output.Write(context.Background(), &sdk.Delivery{ID: delivery.ID{Serial: 1}, Spans: []event.Span{batch.Span()}, Queue: printingQueue{}})
	fmt.Println("Write returned", err)
	output.checkpoint()
	// Output:
	// Write returned <nil>
	// saved [A1 B2]
	// delivery 1 is answered
	// dead letter at offset 1 because it names no order
}

// split turns an event with a list of items into one event for each.
type split struct{}

func (split) Filter(_ context.Context, events []*event.Event) error {
	items, item := event.PathOf("items"), event.PathOf("item")
	for _, e := range events {
		for value := range e.Get(items).Elements() {
			part := e.Clone()
			part.Remove(items)
			part.Set(item, value)
			e.Drop()
		}
	}
	return nil
}

// A filter may change, drop and add events.
func ExampleFilter() {
	batch := event.NewBatch(nil)
	batch.AppendJSON([]byte(`{"@timestamp":"2026-01-02T03:04:05Z","items":["tea",2]}`))
	var group event.Group
	reader := batch.Span().Reader()
	events := []*event.Event{reader.Next(&group)}

	_ = split{}.Filter(context.Background(), events)
	for _, e := range group.Survivors(nil, events, len(events)) {
		fmt.Printf("%s\n", e.AppendJSON(nil))
	}
	// Output:
	// {"@timestamp":"2026-01-02T03:04:05Z","item":"tea"}
	// {"@timestamp":"2026-01-02T03:04:05Z","item":2}
}
