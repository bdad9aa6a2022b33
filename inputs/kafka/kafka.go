// Package kafka is the input that consumes Kafka topics as a member of a group.
//
// Records are decoded into batches and emitted by one goroutine. When the pipeline has no room it
// waits, which stops the fetching, while the client's heartbeats keep its place in the group. An offset
// is committed only once its record, and every one before it, is safe.
//
// The client keeps the group, the connections and the logins, but the fetch requests are our own. Its
// consumer decodes a whole response before it can be refused any memory, and its view of a tiny record
// or header is 25 times their size. Here a response is read where it lies, a record at a time.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	commitInterval = time.Second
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
	Topics         []string      `toml:"topics" help:"The topics to consume."`
	TopicsPattern  string        `toml:"topics_pattern" help:"In place of topics, a regular expression, in RE2 syntax, for the whole names of the topics to consume. New ones are found within 10s."`
	Group          string        `toml:"group" default:"pipeline" help:"The consumer group. Its members share the topics' partitions and their committed offsets."`
	Start          string        `toml:"start" default:"earliest" enum:"earliest,latest" help:"Where to start in a topic for which the group has committed nothing. A partition that is added later is read from its beginning."`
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
	switch _, err := regexp.Compile(s.TopicsPattern); {
	case err != nil:
		errs = append(errs, sdk.Invalid("topics_pattern", "%w", err))
	case s.TopicsPattern != "" && len(s.Topics) > 0:
		errs = append(errs, sdk.Invalid("topics_pattern", "give either this or topics, not both"))
	case s.TopicsPattern == "" && len(s.Topics) == 0:
		errs = append(errs, sdk.Invalid("topics", "needs at least one, unless there is a topics_pattern"))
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
	return &input{Cluster: brokers, settings: s, format: format, topics: newTopics(s)}, errors.Join(errs...)
}

type input struct {
	*kafkaclient.Cluster
	settings settings
	format   *codec.Format
	env      sdk.Env
	topics   *topics
	access   access
	progress atomic.Pointer[progress] // nil unless it is running
}

func (in *input) Open(_ context.Context, env sdk.Env) error {
	in.env = env
	in.format = in.format.Within(env)
	return nil
}

func (in *input) Measure() []sdk.Metric {
	metrics := append(in.topics.metrics(), in.access.metrics()...)
	if p := in.progress.Load(); p != nil {
		metrics = append(metrics, p.metrics()...)
	}
	return metrics
}

func (in *input) Run(ctx context.Context, s sdk.Sink) error {
	sink := s.(intake.Sink)
	patience := sink.Draining()
	if sink.Confirmation() == intake.Delivered {
		// The spill is no place for the only copy: the group goes on, and this node may never be back.
		patience = sink.Delivering()
	}
	p := newProgress(patience)
	w := openWindow(in.env.Memory)
	defer w.close()
	lifetime, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	options := append(in.groupOptions(p), kgo.WithContext(lifetime), kgo.WithHooks(&in.access.brokers),
		kgo.BrokerMaxReadBytes(w.largestResponse()),
		kgo.FetchMaxBytes(leastFetch)) // unused, but it must not be above that
	client, err := in.Connect(in.env, options...)
	if err != nil {
		return err
	}
	in.progress.Store(p)
	defer in.progress.Store(nil)

	var background sync.WaitGroup
	background.Go(func() { in.keepCommitting(lifetime, client.Client, p) })
	background.Go(func() { in.keepReporting(lifetime, client.Client) })
	background.Go(func() { in.topics.keepLocating(lifetime, client.Client, in.env.Log) })
	background.Go(func() { keepMeasuring(lifetime, client.Client, p) })
	out := in.newEmitter(ctx, sink, p)
	defer out.decoder.Close()
	c := consumer{client: client.Client, logger: in.env.Log, progress: p, topics: in.topics, window: w, out: out}
	err = c.run(ctx)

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
		kgo.ConsumerGroup(s.Group),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.SessionTimeout(s.SessionTimeout),
		kgo.HeartbeatInterval(min(s.SessionTimeout/6, 3*time.Second)),
		kgo.MetadataMaxAge(metadataAge),
		kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, added map[string][]int32) {
			in.access.groupRefused.Store(false)
			if len(added) > 0 {
				in.env.Log.Info("partitions were assigned", "partitions", added)
			}
		}),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
			if len(revoked) == 0 {
				return
			}
			in.env.Log.Info("partitions were revoked", "partitions", revoked)
			p.stopReading(revoked)
			patience, cancel := context.WithTimeout(ctx, handOverTime)
			defer cancel()
			p.await(patience)
			in.commit(ctx, client, p)
			p.revoke(revoked)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { p.revoke(lost) }),
	}
	if pattern := in.topics.pattern; pattern != nil {
		options = append(options, kgo.ConsumeTopics(pattern.String()), kgo.ConsumeRegex())
	} else {
		options = append(options, kgo.ConsumeTopics(s.Topics...))
	}
	return append(options, in.startOptions(p)...)
}

// keepReporting logs the group's failures, which the client hands over in place of records.
func (in *input) keepReporting(ctx context.Context, client *kgo.Client) {
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		if fetches.IsClientClosed() {
			return
		}
		fetches.EachError(func(_ string, _ int32, err error) {
			in.access.noteGroupError(err)
			kafkaclient.Warn(in.env.Log, "cannot read from Kafka; retrying", err, "group", in.settings.Group)
		})
	}
}

func (in *input) keepCommitting(ctx context.Context, client *kgo.Client, p *progress) {
	for wait.Sleep(ctx, commitInterval) {
		in.commit(ctx, client, p)
	}
}

// commit sends nothing if no offset has moved. One that fails is made up for by the next.
func (in *input) commit(ctx context.Context, client *kgo.Client, p *progress) {
	err := p.commit(func(offsets map[string]map[int32]kgo.EpochOffset) (failure error) {
		client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			failure = err
			if err == nil {
				failure = commitError(response)
			}
		})
		return failure
	})
	if err != nil && !errors.Is(err, kerr.RebalanceInProgress) {
		kafkaclient.Warn(in.env.Log, "cannot commit offsets to Kafka, so some events may be consumed again", err)
	}
}
