package kafka

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/internal/transport/kafkaclient"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// metadataAge is how long a new partition can go unnoticed.
	metadataAge = 10 * time.Second
	// refreshPause is the least time between two requests for metadata.
	refreshPause = 250 * time.Millisecond
)

// leader is where a partition is to be fetched.
type leader struct {
	broker, epoch int32
	topicID       [16]byte
}

// topics is what the input knows of its topics. It outlives a client.
type topics struct {
	names   []string // none if there is a pattern
	pattern *regexp.Regexp
	stale   chan struct{}

	mu     sync.Mutex
	latest map[partitionID]leader // replaced, and never changed
	isNew  map[string]bool        // made after the input was started
	lost   map[string]int64
	// blocked has the reason for each topic that cannot be read.
	blocked map[string]string
	// atStart are the topics that the pattern matched at first. It is nil until then.
	atStart map[string]bool
}

func newTopics(s settings) *topics {
	t := &topics{names: s.Topics, stale: make(chan struct{}, 1), isNew: map[string]bool{}, lost: map[string]int64{}}
	for _, name := range s.Topics {
		t.lost[name] = 0
	}
	if s.TopicsPattern != "" {
		t.pattern, _ = regexp.Compile("^(?:" + s.TopicsPattern + ")$") // build reports a bad one
	}
	return t
}

// leaders lacks the partitions that have none.
func (t *topics) leaders() map[partitionID]leader {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest
}

// refresh asks for the leaders to be looked up again soon.
func (t *topics) refresh() {
	select {
	case t.stale <- struct{}{}:
	default:
	}
}

func (t *topics) markNew(topic string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.isNew[topic] = true
}

// wasMadeLater reports whether a topic was made after the input was started.
func (t *topics) wasMadeLater(topic string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.isNew[topic] || t.atStart != nil && !t.atStart[topic]
}

// matching keeps those of all the cluster's topics that the pattern stands for.
func (t *topics) matching(all []kmsg.MetadataResponseTopic) (matched []kmsg.MetadataResponseTopic) {
	names := map[string]bool{}
	for _, topic := range all {
		if topic.Topic != nil && !topic.IsInternal && t.pattern.MatchString(*topic.Topic) {
			matched = append(matched, topic)
			names[*topic.Topic] = true
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.atStart == nil {
		t.atStart = names
	}
	return matched
}

func (t *topics) countLost(topic string, records int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lost[topic] += records
}

func (t *topics) metrics() (metrics []sdk.Metric) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for topic, records := range t.lost {
		metrics = append(metrics, sdk.Metric{
			Name:   "kafka_lost_records_total",
			Help:   "Records that Kafka deleted before this consumer's group had read them.",
			Labels: map[string]string{"topic": topic},
			Value:  float64(records),
		})
	}
	for topic, reason := range t.blocked {
		metrics = append(metrics, sdk.Metric{
			Name:   "kafka_topic_blocked",
			Help:   "1 for a topic that does not exist, or that this consumer may not read.",
			Labels: map[string]string{"topic": topic, "reason": reason},
			Value:  1,
		})
	}
	return metrics
}

// keepLocating looks up the leaders, and warns of a missing topic, on which the client is silent.
func (t *topics) keepLocating(ctx context.Context, client *kgo.Client, logger *slog.Logger) {
	for age := refreshPause; ; {
		t.locate(ctx, client, logger, age)
		if !wait.Sleep(ctx, refreshPause) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-t.stale:
			age = refreshPause
		case <-time.After(watchInterval):
			age = metadataAge
		}
	}
}

// describe returns metadata that is at most so old. With no names it is that of every topic.
func describe(ctx context.Context, client *kgo.Client, names []string, age time.Duration) ([]kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := client.RequestCachedMetadata(ctx, request, age)
	if err != nil {
		return nil, err
	}
	return response.Topics, nil
}

func (t *topics) locate(ctx context.Context, client *kgo.Client, logger *slog.Logger, age time.Duration) {
	described, err := describe(ctx, client, t.names, age)
	if err != nil {
		kafkaclient.Warn(logger, "cannot get the topics' metadata from Kafka; retrying", err)
		return
	}
	if t.pattern != nil {
		described = t.matching(described)
	}
	leaders := map[partitionID]leader{}
	blocked := map[string]string{}
	for _, topic := range described {
		if topic.Topic == nil {
			continue
		}
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			switch {
			case errors.Is(err, kerr.UnknownTopicOrPartition):
				t.markNew(*topic.Topic)
				blocked[*topic.Topic] = "missing"
			case errors.Is(err, kerr.TopicAuthorizationFailed):
				blocked[*topic.Topic] = "denied"
			}
			kafkaclient.Warn(logger, "cannot read a Kafka topic; retrying", err, "topic", *topic.Topic)
			client.ForceMetadataRefresh()
		}
		for _, p := range topic.Partitions {
			if p.Leader >= 0 {
				leaders[partitionID{*topic.Topic, p.Partition}] = leader{broker: p.Leader, epoch: p.LeaderEpoch, topicID: topic.TopicID}
			}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest = leaders
	t.blocked = blocked
}
