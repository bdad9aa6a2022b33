package file

import (
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/file/internal/lines"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// mark says that a file has been read up to a position.
type mark struct {
	file     *file
	position position
}

// output packs events into batches, and learns when they are safe. Files with little to read share a batch.
type output struct {
	env  sdk.Env
	sink intake.Sink // nil until the input runs

	batch    *event.Batch
	marks    []mark              // of the events in the batch and before it
	refusal  *accounting.Refusal // why there is no batch to be had, until its Retry
	events   int64               // emitted, in all
	received time.Time
	current  bool // the batch has the context of the file being read
	valid    bool // its events need no check of their UTF-8

	fields  fields
	decoder *codec.Decoder // nil unless events are JSON or syslog
	decoded decodedEvents

	mu   sync.Mutex
	safe []mark
	wake chan struct{} // has a value when safe has marks
}

func newOutput(c *config, env sdk.Env, framing *codec.Format) *output {
	o := &output{env: env, wake: make(chan struct{}, 1)}
	o.fields = newFields(framing.Verbatim() != nil, c.Format != lines.Plain)
	if c.decoding != nil {
		o.decoder = c.decoding.NewDecoder(&o.decoded, nil)
	}
	return o
}

// begin says which source the next events are from, and whether they are known to be valid UTF-8.
func (o *output) begin(path string, valid bool) {
	o.valid = valid
	o.fields.describe(o.env.Name, path)
	o.received = time.Now()
	o.current = false
}

// room returns a batch that fits an event of n bytes. It never waits: if there is none, it sets refusal.
func (o *output) room(n int) *event.Batch {
	const contextSize = 2*event.RecordOverhead + 8
	n += contextSize + len(o.fields.metadata)
	if o.batch == nil || !o.batch.Fits(n) {
		o.flush()
		size := max(n+event.RecordOverhead, o.env.Memory.BufferSize())
		buffer, refusal := o.env.Memory.Alloc(size, accounting.Intake)
		if refusal != nil && o.isDrained() {
			buffer, refusal = o.env.Memory.Alloc(size, accounting.Overdraft)
		}
		if refusal != nil {
			o.refusal = refusal
			return nil
		}
		o.batch = event.NewBatch(buffer)
	}
	if !o.current {
		o.batch.SetContext(o.received, o.fields.metadata)
		o.current = true
	}
	return o.batch
}

// isDrained reports whether only pinned bytes are in the way, such as the window that holds a long event.
// Waiting would not free those.
func (o *output) isDrained() bool {
	usage := o.env.Memory.Usage()
	return usage.Used == usage.Pinned
}

// mark notes how far a file has been read. That becomes its safe position once the events so far are safe.
func (o *output) mark(f *file) { o.marks = append(o.marks, mark{f, f.Position}) }

// flush emits the batch. Call it before waiting.
func (o *output) flush() {
	if o.batch == nil && len(o.marks) == 0 {
		return
	}
	marks := o.marks
	o.sink.Emit(o.batch, func(err error) {
		if err != nil || len(marks) == 0 { // after an error, those of all later batches come too
			return
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		o.safe = append(o.safe, marks...)
		select {
		case o.wake <- struct{}{}:
		default:
		}
	})
	o.batch = nil
	o.marks = nil
	o.current = false
}

// takeSafe returns the marks that have become safe.
func (o *output) takeSafe() []mark {
	o.mu.Lock()
	defer o.mu.Unlock()
	safe := o.safe
	o.safe = nil
	return safe
}
