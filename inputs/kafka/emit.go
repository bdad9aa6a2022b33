package kafka

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// maxLabelBytes is the most that a record's key and headers may add to "@metadata".
	maxLabelBytes = 64 << 10
	// contextSize is what a context takes in a batch, beyond its metadata.
	contextSize = event.RecordOverhead + 8
)

// emitter turns records into batches, each with the offsets that its safety allows to commit.
type emitter struct {
	ctx      context.Context
	env      sdk.Env
	sink     intake.Sink
	progress *progress
	decoder  *codec.Decoder

	received time.Time
	current  *partition
	metadata []byte
	shared   int            // how much of metadata the current partition's records have in common
	lastAt   map[string]int // where each header's name last occurs in a record
	batch    *event.Batch
	marks    []mark // for the records in batch, and those among them that gave no event
	err      error
}

func (in *input) newEmitter(ctx context.Context, sink intake.Sink, p *progress) *emitter {
	e := &emitter{ctx: ctx, env: in.env, sink: sink, progress: p, lastAt: map[string]int{}}
	e.decoder = in.format.NewDecoder(e, nil)
	return e
}

// begin and end enclose the records of one response.
func (e *emitter) begin() { e.received = time.Now() }

func (e *emitter) end() {
	e.flush()
	e.decoder.Problems().Report(e.sink, e.env.Log)
}

func (e *emitter) beginPartition(p *partition) {
	m := event.Text(e.env.Name).AppendJSON(append(e.metadata[:0], `{"input":`...))
	m = event.Text(p.topic).AppendJSON(append(m, `,"kafka":{"topic":`...))
	m = strconv.AppendInt(append(m, `,"partition":`...), int64(p.number), 10)
	e.metadata = append(m, `,"offset":`...)
	e.shared = len(e.metadata)
	e.current = p
}

// add fails only if the pipeline will never have room.
func (e *emitter) add(r *record) error {
	if len(r.value) == 0 {
		return nil
	}
	e.describe(r)
	if !e.decoder.Message(r.value) {
		return fmt.Errorf("no memory for the record at offset %d of %s partition %d: %w", r.offset, e.current.topic, e.current.number, e.err)
	}
	return nil
}

// mark says what to commit once all that was added is safe.
func (e *emitter) mark(p *partition, next kgo.EpochOffset) {
	if n := len(e.marks); n > 0 && e.marks[n-1].partition == p {
		e.marks[n-1].next = next
		return
	}
	e.marks = append(e.marks, mark{p, next})
}

func (e *emitter) describe(r *record) {
	m := strconv.AppendInt(e.metadata[:e.shared], r.offset, 10)
	m = strconv.AppendInt(append(m, `,"timestamp":`...), r.millis, 10)
	if r.labelBytes <= maxLabelBytes {
		m = e.appendLabels(m, r)
	} else {
		e.env.Log.Warn("a Kafka record's key and headers are too large for @metadata, and are left out",
			"topic", e.current.topic, "partition", e.current.number, "offset", r.offset, "bytes", r.labelBytes, "allowed", maxLabelBytes)
	}
	e.metadata = append(m, "}}"...)
}

// appendLabels writes the key and the headers. Of headers with one name, the last wins.
func (e *emitter) appendLabels(m []byte, r *record) []byte {
	if r.key != nil {
		m = event.TextBytes(r.key).AppendJSON(append(m, `,"key":`...))
	}
	if len(r.headers) == 0 {
		return m
	}
	defer clear(e.lastAt)
	for i, header := range r.headers {
		e.lastAt[header.Key] = i
	}
	repeats := len(e.lastAt) < len(r.headers)
	m = append(m, `,"headers":{`...)
	for i, header := range r.headers {
		if repeats && e.lastAt[header.Key] != i {
			continue
		}
		m = append(event.Text(header.Key).AppendJSON(m), ':')
		m = append(event.TextBytes(header.Value).AppendJSON(m), ',')
	}
	m[len(m)-1] = '}'
	return m
}

// Room implements codec.Target. This is where the input waits under pressure.
func (e *emitter) Room(n int) *event.Batch {
	n += contextSize + len(e.metadata)
	for size := 0; e.batch == nil || !e.batch.Fits(n); size = n + event.RecordOverhead {
		e.flush()
		e.batch, e.err = e.sink.NewBatch(e.ctx, size)
		if e.err != nil {
			return nil
		}
	}
	e.batch.SetContext(e.received, e.metadata)
	return e.batch
}

func (e *emitter) flush() {
	if e.batch != nil && e.batch.Len() > 0 {
		e.sink.Emit(e.batch, e.progress.emitted(e.marks))
	} else {
		e.batch.Free()
		e.progress.skipped(e.marks)
	}
	e.batch = nil
	e.marks = nil
}
