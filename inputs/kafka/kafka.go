// Package kafka is the input that consumes Kafka topics as a member of a group.
//
// Records are polled, decoded into batches and emitted by one goroutine. When the pipeline has no room
// it waits, which stops the fetching, while the client's heartbeats keep its place in the group. An
// offset is committed only once its record, and every one before it, is safe.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	commitInterval = time.Second
	// fetchWait is short because a broker with nothing to send holds one of few fetches meanwhile.
	fetchWait = 100 * time.Millisecond
	// idleTime is how long without records makes a consumer give back the memory that it borrowed.
	idleTime = 2 * time.Second
	// handOverTime is how long a rebalance waits for events to become safe. The partitions' next
	// owner repeats those that do not.
	handOverTime = 5 * time.Second
	// leaveTime bounds the last commit, and leaving the group.
	leaveTime = 2 * time.Second
)

// The two embedded structs need names of their own.
type (
	cluster  = kafkaclient.Settings
	decoding = codec.Settings
)

type settings struct {
	cluster
	Topics         []string      `toml:"topics" required:"true" help:"The topics to consume."`
	Group          string        `toml:"group" default:"pipeline" help:"The consumer group. Its members share the topics' partitions and their committed offsets."`
	Start          string        `toml:"start" default:"earliest" enum:"earliest,latest" help:"Where to start in a partition for which the group has committed nothing."`
	SessionTimeout time.Duration `toml:"session_timeout" default:"45s" help:"How long the group waits for a silent member before it hands its partitions to others."`
	decoding
}

// Spec describes the kafka input.
func Spec() sdk.Spec[sdk.Input] {
	spec := sdk.NewSpec("kafka", "Consumes Kafka topics in a group, and commits offsets once their events are safe.", build)
	spec.Defaults = map[string]string{"ack": "delivered"}
	return spec
}

func build(s settings) (sdk.Input, error) {
	brokers, clusterErr := s.Cluster()
	format, formatErr := s.Format()
	errs := []error{clusterErr, formatErr}
	if len(s.Topics) == 0 {
		errs = append(errs, sdk.Invalid("topics", "needs at least one"))
	}
	for i, topic := range s.Topics {
		if !kafkaclient.IsTopic(topic) {
			errs = append(errs, sdk.Invalid(fmt.Sprintf("topics.%d", i), "%q cannot exist: %s", topic, kafkaclient.TopicRule))
		}
	}
	if s.Group == "" || len(s.Group) > 255 {
		errs = append(errs, sdk.Invalid("group", "must have 1 to 255 bytes"))
	}
	if s.SessionTimeout < time.Second || s.SessionTimeout > time.Hour {
		errs = append(errs, sdk.Invalid("session_timeout", "%s is not between 1s and 1h", s.SessionTimeout))
	}
	return &input{Cluster: brokers, settings: s, format: format}, errors.Join(errs...)
}

type input struct {
	*kafkaclient.Cluster
	settings settings
	format   *codec.Format
	env      sdk.Env
	progress atomic.Pointer[progress] // nil unless it is running
}

func (in *input) Open(_ context.Context, env sdk.Env) error {
	in.env, in.format = env, in.format.Within(env)
	return nil
}

func (in *input) Measure() []sdk.Metric {
	if p := in.progress.Load(); p != nil {
		return p.lag()
	}
	return nil
}

func (in *input) Run(ctx context.Context, s sdk.Sink) error {
	sink := s.(intake.Sink)
	patience := sink.Draining()
	if sink.Confirmation() == intake.Delivered {
		// The spill is no place for the only copy: the group goes on, and this node may never be back.
		patience = sink.Delivering()
	}
	w, p := openWindow(in.env.Memory), newProgress(patience)
	defer w.close()
	lifetime, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	client, err := in.Connect(in.env, newLabeller, append(in.groupOptions(p), append(w.options(), kgo.WithContext(lifetime))...)...)
	if err != nil {
		return err
	}
	in.progress.Store(p)
	defer in.progress.Store(nil)

	var background sync.WaitGroup
	background.Go(func() { in.keepCommitting(lifetime, client.Client, p) })
	background.Go(func() { in.keepWatching(lifetime, client.Client, p) })
	err = in.consume(ctx, client.Client, w, in.newEmitter(ctx, sink, p))

	// What was fetched and not emitted is still in Kafka. What was emitted is worth waiting for.
	p.await(patience)
	defer time.AfterFunc(leaveTime, abandon).Stop()
	in.commit(lifetime, client.Client, p)
	client.Close()
	abandon()
	background.Wait()
	return err
}

func (in *input) groupOptions(p *progress) []kgo.Opt {
	s := in.settings
	options := []kgo.Opt{
		kgo.ConsumeTopics(s.Topics...),
		kgo.ConsumerGroup(s.Group),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.SessionTimeout(s.SessionTimeout),
		kgo.HeartbeatInterval(min(s.SessionTimeout/6, 3*time.Second)),
		kgo.FetchMaxWait(fetchWait),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // or a transaction's marker would count as lag for ever
		kgo.AutoCommitMarks(),
		kgo.AutoCommitInterval(time.Hour), // keepCommitting marks and commits in one step
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, added map[string][]int32) {
			if len(added) > 0 {
				in.env.Log.Info("partitions were assigned", "partitions", added)
			}
			p.assign(added)
		}),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
			if len(revoked) == 0 {
				return
			}
			in.env.Log.Info("partitions were revoked", "partitions", revoked)
			patience, cancel := context.WithTimeout(ctx, handOverTime)
			defer cancel()
			p.await(patience)
			in.commit(ctx, client, p)
			p.revoke(revoked)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { p.revoke(lost) }),
	}
	if s.Start == "latest" {
		options = append(options, startAtEnds(s.Group)...)
	}
	return options
}

// consume returns nil when ctx ends, and an error that only a new client can get past.
func (in *input) consume(ctx context.Context, client *kgo.Client, w *window, out *emitter) error {
	defer out.decoder.Close()
	for ctx.Err() == nil {
		patience, cancel := context.WithTimeout(ctx, idleTime)
		fetches := client.PollFetches(patience)
		cancel()
		held, fetchSize := w.take()
		client.UpdateFetchMaxBytes(fetchSize, fetchSize)
		idle := fetches.Empty()
		if err := out.emit(fetches); err != nil && ctx.Err() == nil {
			return err
		}
		if err := in.report(fetches); err != nil {
			return err
		}
		w.release(held, idle)
	}
	return nil
}

func (in *input) report(fetches kgo.Fetches) (fatal error) {
	fetches.EachError(func(topic string, partition int32, err error) {
		switch {
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, errWindowFull):
		case errors.Is(err, kerr.UnknownTopicID):
			fatal = fmt.Errorf("topic %s was deleted, so the consumer starts afresh: %w", topic, err)
		case errors.Is(err, errBatchTooLarge), isResponseTooLarge(err):
			in.env.Log.Warn("a batch of Kafka records does not fit in the inputs budget, so its partition waits; "+
				"raise memory.limit or memory.inputs", "topic", topic, "partition", partition, "error", err)
		case topic == "":
			kafkaclient.Warn(in.env.Log, "cannot consume from Kafka just now", err, "group", in.settings.Group)
		default:
			kafkaclient.Warn(in.env.Log, "cannot consume a Kafka partition just now", err, "topic", topic, "partition", partition)
		}
	})
	return fatal
}

func (in *input) keepCommitting(ctx context.Context, client *kgo.Client, p *progress) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(commitInterval):
			in.commit(ctx, client, p)
		}
	}
}

// commit sends nothing if no offset has moved. One that fails is made up for by the next.
func (in *input) commit(ctx context.Context, client *kgo.Client, p *progress) {
	client.MarkCommitOffsets(p.safeOffsets())
	if err := client.CommitMarkedOffsets(ctx); err != nil && !errors.Is(err, kerr.RebalanceInProgress) {
		kafkaclient.Warn(in.env.Log, "cannot commit offsets to Kafka just now, so some events may be consumed again", err)
	}
}
