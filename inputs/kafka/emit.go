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
	metadata []byte
	batch    *event.Batch
	marks    []mark // for the records in batch, and those among them that gave no event
	err      error
}

func (in *input) newEmitter(ctx context.Context, sink intake.Sink, p *progress) *emitter {
	e := &emitter{ctx: ctx, env: in.env, sink: sink, progress: p}
	e.decoder = in.format.NewDecoder(e, nil)
	return e
}

func (e *emitter) emit(fetches kgo.Fetches) error {
	e.received = time.Now()
	fetches.EachPartition(e.addPartition)
	e.flush()
	e.decoder.Problems().Report(e.sink, e.env.Log)
	return e.err
}

func (e *emitter) addPartition(p kgo.FetchTopicPartition) {
	if e.err != nil || len(p.Records) == 0 {
		return
	}
	id, shared := partitionID{p.Topic, p.Partition}, e.describePartition(p)
	e.progress.fetched(id, p.Records[0].Offset, p.LastStableOffset)
	for _, r := range p.Records {
		if !r.Attrs.IsControl() && len(r.Value) > 0 {
			e.describeRecord(shared, r)
			if !e.decoder.Message(r.Value) {
				e.err = fmt.Errorf("no room for the record at offset %d of %s partition %d: %w", r.Offset, p.Topic, p.Partition, e.err)
				return
			}
		}
		if n := len(e.marks); n == 0 || e.marks[n-1].partitionID != id {
			e.marks = append(e.marks, mark{partitionID: id})
		}
		e.marks[len(e.marks)-1].next = kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset + 1}
		r.Recycle()
	}
}

// describePartition starts the metadata with what a partition's records share, and returns its length.
func (e *emitter) describePartition(p kgo.FetchTopicPartition) int {
	m := event.Text(e.env.Name).AppendJSON(append(e.metadata[:0], `{"input":`...))
	m = event.Text(p.Topic).AppendJSON(append(m, `,"kafka":{"topic":`...))
	m = strconv.AppendInt(append(m, `,"partition":`...), int64(p.Partition), 10)
	e.metadata = append(m, `,"offset":`...)
	return len(e.metadata)
}

func (e *emitter) describeRecord(shared int, r *kgo.Record) {
	m := strconv.AppendInt(e.metadata[:shared], r.Offset, 10)
	m = strconv.AppendInt(append(m, `,"timestamp":`...), r.Timestamp.UnixMilli(), 10)
	size := len(r.Key)
	for _, header := range r.Headers {
		size += len(header.Key) + len(header.Value) + len(`"":"",`)
	}
	if size <= maxLabelBytes {
		m = appendLabels(m, r)
	} else {
		e.env.Log.Warn("a Kafka record's key and headers are too large for @metadata, and are left out",
			"topic", r.Topic, "partition", r.Partition, "offset", r.Offset, "bytes", size, "allowed", maxLabelBytes)
	}
	e.metadata = append(m, "}}"...)
}

func appendLabels(m []byte, r *kgo.Record) []byte {
	if r.Key != nil {
		m = event.TextBytes(r.Key).AppendJSON(append(m, `,"key":`...))
	}
	if len(r.Headers) == 0 {
		return m
	}
	m = append(m, `,"headers":{`...)
	for _, header := range r.Headers {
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
	e.batch, e.marks = nil, nil
}
