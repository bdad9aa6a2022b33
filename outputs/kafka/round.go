package kafka

import (
	"context"
	"fmt"
	"sync"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// copies counts a record's bytes here, in the client's request and in its compressor's buffer.
	copies = 3
	// recordCharge is a record's state here and in the client, whose slices grow by doubling.
	recordCharge = int(unsafe.Sizeof(record{})) + 128
	headerCharge = int(unsafe.Sizeof(kgo.RecordHeader{}))
	maxRoundCost = 16 << 20
)

// record is an event on its way to a broker. Rounds reuse them, so events allocate nothing.
type record struct {
	kgo.Record
	offset uint64 // the event's
	stored bool
	err    error
	answer func(*kgo.Record, error)
}

// round is the records that are sent together, in memory that is reserved for the whole delivery.
type round struct {
	output   *output
	delivery *sdk.Delivery
	stream   *encoder.Stream

	allowance           int // for records
	reserved, overdraft int
	rejected            map[uint64]bool // offsets, for the whole delivery
	unanswered          sync.WaitGroup

	records  []*record // those from count on are spare
	count    int
	text     []byte // the records' keys, headers and values
	limit    int    // the length of text at which the current record is too large
	topic    string // the latest, so that a run of events makes one string
	newTopic bool   // the last record is the first for its topic
}

var idleRounds = sync.Pool{New: func() any { return &round{rejected: map[uint64]bool{}} }}

func (o *output) newRound(ctx context.Context, d *sdk.Delivery) (*round, error) {
	const likelyEnvelope = 64 // what encoding adds to an event
	wanted := d.Len() * (recordCharge + copies*likelyEnvelope)
	for _, span := range d.Spans {
		wanted += copies * len(span.Records)
	}
	memory := o.env.Memory
	// With the stream's buffer and the connections this stays within the floor, so it waits for nobody.
	usage := memory.Usage()
	floor := int(usage.Floor)
	free := max(floor-max(floor/8, int(usage.Pinned))-memory.BufferSize(), floor/4)
	compressor := min(compressorCharge(o.settings.Compression), free/2)
	allowance := min(wanted, free-compressor, maxRoundCost)
	reserved := allowance + compressor
	if err := memory.AwaitReserve(ctx, reserved, accounting.Plain); err != nil {
		return nil, fmt.Errorf("no delivery memory to hold records in: %w", err)
	}
	r := idleRounds.Get().(*round)
	stream, err := encoder.NewStream(ctx, r, memory)
	if err != nil {
		memory.Release(reserved, accounting.Plain)
		return nil, err
	}
	r.output = o
	r.delivery = d
	r.stream = stream
	r.allowance = allowance
	r.reserved = reserved
	return r, nil
}

func (r *round) free() {
	r.reset()
	r.stream.Free()
	r.output.env.Memory.Release(r.reserved, accounting.Plain)
	clear(r.rejected)
	r.output = nil
	r.delivery = nil
	r.stream = nil
	idleRounds.Put(r)
}

func (r *round) reset() {
	r.output.env.Memory.Release(r.overdraft, accounting.Plain)
	r.count = 0
	r.text = r.text[:0]
	r.overdraft = 0
	r.newTopic = false
}

func (r *round) cost() int {
	return copies*len(r.text) + r.count*(recordCharge+headerCharge*len(r.output.settings.Headers))
}

func (r *round) full() bool { return r.newTopic || r.cost() >= r.allowance }

// seal returns the records. It overdraws by what the last one added beyond the allowance, and by what
// a small floor lacks for the compressor.
func (r *round) seal() []*record {
	r.overdraft = max(r.cost()+compressorCharge(r.output.settings.Compression)-r.reserved, 0)
	_ = r.output.env.Memory.Reserve(r.overdraft, accounting.Overdraft)
	return r.records[:r.count]
}

// add encodes an event, or returns why it can never be sent.
func (r *round) add(e *event.Event) error {
	s, start := &r.output.settings, len(r.text)
	if err := r.chooseTopic(e); err != nil {
		return err
	}
	next := r.spare()
	next.Record = kgo.Record{Topic: r.topic, Headers: next.Headers[:0]}
	next.offset = e.Offset()
	next.stored = false
	next.err = nil
	if key, ok := r.render(s.Key, e); ok && len(key) > 0 {
		next.Key = key
	}
	for _, header := range s.Headers {
		if value, ok := r.render(header.Value, e); ok {
			next.Headers = append(next.Headers, kgo.RecordHeader{Key: header.Key, Value: value})
		}
	}
	value := len(r.text)
	r.limit = start + int(s.MaxRecordSize)
	r.output.codec.Encode(r.stream, e)
	if err := r.stream.Flush(); err != nil {
		r.stream.Reset(r)
		r.text = r.text[:start]
		return err
	}
	next.Value = r.text[value:]
	if next.Value == nil {
		next.Value = []byte{} // nil would be a tombstone, which deletes its key
	}
	r.count++
	r.newTopic = !r.output.topics[r.topic]
	return nil
}

// Write takes the current record's value from the stream.
func (r *round) Write(p []byte) (int, error) {
	if len(r.text)+len(p) > r.limit {
		return 0, fmt.Errorf("the record is larger than max_record_size, %s", r.output.settings.MaxRecordSize)
	}
	r.text = append(r.text, p...)
	return len(p), nil
}

func (r *round) chooseTopic(e *event.Event) error {
	template := r.output.settings.Topic
	name, ok := r.render(template, e)
	r.text = r.text[:len(r.text)-len(name)]
	switch {
	case !ok:
		return fmt.Errorf("the event has no text for the topic %q", template)
	case len(name) > 0 && string(name) == r.topic:
	case !kafkaclient.IsTopic(string(name)):
		return fmt.Errorf("%.300q cannot be a topic: %s", name, kafkaclient.TopicRule)
	default:
		r.topic = string(name)
	}
	return nil
}

// render adds a template's text, unless the event lacks one of its fields.
func (r *round) render(t event.Template, e *event.Event) (text []byte, ok bool) {
	start := len(r.text)
	r.text, ok = encoder.Render(r.text, t, e)
	if !ok {
		r.text = r.text[:start]
	}
	return r.text[start:], ok
}

func (r *round) spare() *record {
	if r.count == len(r.records) {
		made := new(record)
		made.answer = func(_ *kgo.Record, err error) {
			made.stored = err == nil
			made.err = err
			r.unanswered.Done()
		}
		r.records = append(r.records, made)
	}
	return r.records[r.count]
}

func (r *round) reject(offset uint64, cause error) {
	r.rejected[offset] = true
	r.delivery.Reject(offset, cause.Error())
}

// acceptStored spares a retry what brokers have of the delivery's first events.
func (r *round) acceptStored(events int) {
	unstored := map[uint64]bool{}
	for _, record := range r.records[:r.count] {
		if !record.stored {
			unstored[record.offset] = true
		}
	}
	for e := range r.delivery.Events() {
		events--
		if events < 0 {
			return
		}
		if offset := e.Offset(); !unstored[offset] && !r.rejected[offset] {
			r.delivery.Accept(offset)
		}
	}
}
