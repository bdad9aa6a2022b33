// Package kafka is the output that produces events to Kafka.
//
// A delivery is sent in rounds that fit its account, each answered in full before the next begins.
// So is each wave of a round, which has at most one batch for a partition. What is retried therefore
// never follows a newer record of its key.
//
// That needs the client to hold the whole wave before it learns of any failure. Brokers' answers
// therefore wait while a wave is handed over, and a round ends at its first record for a new topic,
// whose records the client would file away by itself later.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// The two embedded structs need names of their own.
type (
	cluster  = kafkaclient.Settings
	encoding = encoder.Settings
)

type settings struct {
	cluster
	Topic   event.Template            `toml:"topic" required:"true" help:"The topic, as a template."`
	Key     event.Template            `toml:"key" help:"The record's key, as a template. Events with one key keep their order, in one partition. A record has no key if a field that it names is missing."`
	Headers sdk.Table[event.Template] `toml:"headers" help:"The record's headers, as templates. One whose field is missing is left out."`
	encoding
	Compression   string        `toml:"compression" default:"snappy" enum:"none,gzip,snappy,lz4,zstd" help:"How to compress batches of records."`
	MaxRecordSize sdk.Size      `toml:"max_record_size" default:"1MiB" help:"The most that a record, or a batch of them, may have before compression. A larger event is a dead letter. Match it to the topic's max.message.bytes."`
	CreateTopics  bool          `toml:"create_topics" help:"Ask brokers to create a missing topic, which they do if auto.create.topics.enable is set."`
	Timeout       time.Duration `toml:"timeout" default:"10s" help:"How long to wait for a broker before the attempt fails. Records that were already sent keep waiting, to avoid duplicates, with a warning at this interval."`
}

// Spec describes the kafka output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("kafka", "Produces events to Kafka, and accepts them once all in-sync replicas have them.", build)
	// Each delivery costs a round trip, but a consumer at the least memory.limit could not decode more
	// records in one batch.
	spec.Defaults = map[string]string{"batch.max_events": "8192", "batch.max_size": "4MiB"}
	// A second delivery in flight would overtake one that is to be retried.
	spec.Fixed = []string{"max_in_flight"}
	return spec
}

func build(s settings) (sdk.Output, error) {
	brokers, clusterErr := s.Cluster()
	codec, codecErr := s.Encoder()
	errs := []error{clusterErr, codecErr}
	if s.Topic.IsLiteral() && !kafkaclient.IsTopic(s.Topic.String()) {
		errs = append(errs, sdk.Invalid("topic", "%q would be refused: %s", s.Topic, kafkaclient.TopicRule))
	}
	if s.MaxRecordSize < 1<<10 || s.MaxRecordSize > 64<<20 {
		errs = append(errs, sdk.Invalid("max_record_size", "%s is not between 1KiB and 64MiB", s.MaxRecordSize))
	}
	if s.Timeout < time.Second {
		errs = append(errs, sdk.Invalid("timeout", "must be at least 1s"))
	}
	return &output{Cluster: brokers, settings: s, codec: codec}, errors.Join(errs...)
}

type output struct {
	*kafkaclient.Cluster
	settings settings
	codec    encoder.Encoder

	env     sdk.Env
	client  *kafkaclient.Client // nil until a delivery needs one
	topics  map[string]bool     // those that the client has stored a record in
	spread  spread
	traffic traffic
	wave    wave
}

func (o *output) Open(_ context.Context, env sdk.Env) error {
	o.env = env
	return nil
}

func (o *output) connect() (err error) {
	if o.client != nil {
		return nil
	}
	options := []kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(math.MaxInt32), // rounds bound them
		kgo.ProducerBatchMaxBytes(int32(o.settings.MaxRecordSize)),
		kgo.RecordPartitioner(&o.spread),
		kgo.WithHooks(&o.traffic, &o.wave),
		compression(o.settings.Compression),
	}
	if o.settings.CreateTopics {
		options = append(options, kgo.AllowAutoTopicCreation())
	}
	o.topics = map[string]bool{}
	o.client, err = o.Connect(o.env, options...)
	return err
}

func (o *output) Close() error {
	if o.client != nil {
		o.client.Close()
		o.client = nil
	}
	return nil
}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	if err := o.connect(); err != nil {
		return err
	}
	r, err := o.newRound(ctx, d)
	if err != nil {
		return err
	}
	defer r.free()
	left := d.Len()
	for e := range d.Events() {
		if err := r.add(e); err != nil {
			r.reject(e.Offset(), err)
		}
		left--
		if left > 0 && !r.full() {
			continue
		}
		if err := o.produce(ctx, r, r.seal()); err != nil {
			// A new client forgets what a retry could not get past: a producer ID that was denied, or
			// the ID of a topic that has been made again.
			_ = o.Close()
			r.acceptStored(d.Len() - left)
			return err
		}
		if r.newTopic && r.records[r.count-1].stored {
			o.topics[r.topic] = true
		}
		r.reset()
	}
	return nil
}

// produce sends records and waits for every answer.
func (o *output) produce(ctx context.Context, r *round, records []*record) error {
	for len(records) > 0 {
		sent := o.handOver(r, records)
		if err := o.flush(ctx, r); err != nil {
			return err
		}
		if err := o.resendRefused(ctx, r, records[:sent]); err != nil {
			return err
		}
		records = records[sent:]
	}
	return nil
}

// resendRefused looks at a wave's answers. A broker refuses a batch as a whole, so the records that it
// refuses for good are sent again in halves, until those at fault stand alone.
func (o *output) resendRefused(ctx context.Context, r *round, records []*record) error {
	var refused []*record
	for _, record := range records {
		switch {
		case record.stored:
		case !isRecordFault(record.err):
			return fmt.Errorf("cannot produce to %s: %w", record.Topic, kafkaclient.Explain(record.err))
		case len(records) == 1:
			r.reject(record.offset, fmt.Errorf("topic %s refused the record: %w", record.Topic, record.err))
		default:
			refused = append(refused, record)
		}
	}
	if len(refused) == 0 {
		return nil
	}
	o.env.Log.Warn("Kafka refused a batch, so it is split to find the records at fault; if it is too large, lower max_record_size",
		"topic", refused[0].Topic, "error", refused[0].err)
	middle := len(refused) / 2
	if err := o.produce(ctx, r, refused[:middle]); err != nil {
		return err
	}
	return o.produce(ctx, r, refused[middle:])
}

// handOver gives the client the first wave of records, and returns how many that is.
func (o *output) handOver(r *round, records []*record) int {
	o.spread.records.Store(int64(len(records)))
	o.wave.reset()
	o.traffic.sent.Store(false)
	o.traffic.answers.Lock()
	defer o.traffic.answers.Unlock()
	now := time.Now()
	for i, record := range records {
		if i > 0 && !o.wave.fits(&record.Record, int(o.settings.MaxRecordSize)) {
			return i
		}
		record.Timestamp = now
		r.unanswered.Add(1)
		o.client.Produce(context.Background(), &record.Record, record.answer) // closing the client ends it
	}
	return len(records)
}

// flush gives each record its answer, or fails. It gives up by itself only while nothing has been sent:
// a broker may have stored what it refused, as when it stops leading, and only this client's own
// retries are recognised as repeats.
func (o *output) flush(ctx context.Context, r *round) error {
	started := time.Now()
	defer r.unanswered.Wait()
	for {
		patience, cancel := context.WithTimeout(ctx, o.settings.Timeout)
		err := o.client.Flush(patience)
		cancel()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			_ = o.Close()
			return fmt.Errorf("no acknowledgement came from Kafka: %w", context.Cause(ctx))
		}
		if !o.traffic.sent.Load() {
			_ = o.Close()
			return fmt.Errorf("no Kafka broker took the records within %s; check brokers, tls and sasl, and the warnings before this", o.settings.Timeout)
		}
		o.env.Log.Warn("Kafka has not acknowledged records, so the output waits; check that the brokers are up and the topic has min.insync.replicas in sync",
			"records", o.client.BufferedProduceRecords(), "waited", time.Since(started).Round(time.Second))
	}
}

// traffic watches what passes between the client and the brokers.
type traffic struct {
	answers sync.RWMutex // holds them back while it is locked
	sent    atomic.Bool  // some records were
}

// OnBrokerWrite implements kgo.HookBrokerWrite.
func (t *traffic) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, written int, _, _ time.Duration, _ error) {
	if key == kmsg.Produce.Int16() && written > 0 {
		t.sent.Store(true)
	}
}

// OnBrokerRead implements kgo.HookBrokerRead, which is called before an answer is looked at.
func (t *traffic) OnBrokerRead(kgo.BrokerMetadata, int16, int, time.Duration, time.Duration, error) {
	t.answers.RLock()
	defer t.answers.RUnlock()
}

// isRecordFault reports whether a refusal is due to what a record holds, which no retry can change.
func isRecordFault(err error) bool {
	refusal, _ := errors.AsType[*kerr.Error](err)
	switch refusal {
	case kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.CorruptMessage, kerr.InvalidTopicException:
		return true
	}
	return false
}
