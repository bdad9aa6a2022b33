package kafka

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const readCommitted = 1 // an isolation level

// fetch is one exchange with one broker. A goroutine of its own runs it, and touches nothing else.
type fetch struct {
	broker int32
	size   int
	wait   time.Duration
	parts  []*part

	err error // of the whole exchange
}

// part is what a fetch asks and learns of one partition.
type part struct {
	*partition
	leader leader
	from   kgo.EpochOffset
	// validate asks a new leader whether it has all that was read from the one before.
	validate bool

	answer kmsg.FetchResponseTopicPartition
	err    error
	// resumeAt is where to go on because the log lacks from, or -1.
	resumeAt int64
}

// isResponseTooLarge goes by the text, as the client does not export that error.
func isResponseTooLarge(err error) bool { return strings.Contains(err.Error(), "BrokerMaxReadBytes") }

func (f *fetch) run(ctx context.Context, client *kgo.Client) {
	broker := client.Broker(int(f.broker))
	f.err = f.validate(ctx, broker)
	if f.err == nil {
		f.err = f.read(ctx, broker)
	}
	if f.err == nil {
		f.findStarts(ctx, broker)
	}
}

// bytes returns the size of the records that were fetched.
func (f *fetch) bytes() (n int) {
	for _, p := range f.parts {
		n += len(p.answer.RecordBatches)
	}
	return n
}

// byTopic groups the parts that are wanted. Their order stays, as far as that allows.
func (f *fetch) byTopic(wanted func(*part) bool) (topics [][]*part) {
	for _, p := range f.parts {
		if !wanted(p) {
			continue
		}
		i := slices.IndexFunc(topics, func(parts []*part) bool { return parts[0].topic == p.topic })
		if i < 0 {
			i = len(topics)
			topics = append(topics, nil)
		}
		topics[i] = append(topics[i], p)
	}
	return topics
}

// validate finds the partitions whose new leader has lost records that were already read.
func (f *fetch) validate(ctx context.Context, broker *kgo.Broker) error {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	asked := map[partitionID]*part{}
	for _, parts := range f.byTopic(func(p *part) bool { return p.validate }) {
		topic := kmsg.OffsetForLeaderEpochRequestTopic{Topic: parts[0].topic}
		for _, p := range parts {
			asked[p.partitionID] = p
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: p.number, CurrentLeaderEpoch: p.leader.epoch, LeaderEpoch: p.from.Epoch,
			})
		}
		request.Topics = append(request.Topics, topic)
	}
	if len(asked) == 0 {
		return nil
	}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			p := asked[partitionID{topic.Topic, answer.Partition}]
			if p == nil {
				continue
			}
			p.err = kerr.ErrorForCode(answer.ErrorCode)
			if p.err == nil && answer.EndOffset >= 0 && answer.EndOffset < p.from.Offset {
				p.resumeAt = answer.EndOffset
			}
		}
	}
	return nil
}

// fetchByName is a fetch for a cluster whose topics have no IDs, which later versions need.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16 { return 12 }

func (f *fetch) read(ctx context.Context, broker *kgo.Broker) error {
	type key struct {
		topic   string
		topicID [16]byte
		number  int32
	}
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis = int32(f.wait.Milliseconds())
	request.MinBytes = 1
	request.MaxBytes = int32(f.size)
	request.IsolationLevel = readCommitted
	var versioned kmsg.Request = request
	asked := map[key]*part{} // a response has either the name or the ID
	for _, parts := range f.byTopic(func(p *part) bool { return p.err == nil && p.resumeAt < 0 }) {
		topic := kmsg.FetchRequestTopic{Topic: parts[0].topic, TopicID: parts[0].leader.topicID}
		if topic.TopicID == [16]byte{} {
			versioned = fetchByName{request}
		}
		for _, p := range parts {
			asked[key{topic: topic.Topic, number: p.number}] = p
			asked[key{topicID: topic.TopicID, number: p.number}] = p
			wanted := kmsg.NewFetchRequestTopicPartition()
			wanted.Partition = p.number
			wanted.CurrentLeaderEpoch = p.leader.epoch
			wanted.FetchOffset = p.from.Offset
			wanted.PartitionMaxBytes = int32(f.size)
			topic.Partitions = append(topic.Partitions, wanted)
		}
		request.Topics = append(request.Topics, topic)
	}
	if len(asked) == 0 {
		return nil
	}
	untyped, err := broker.Request(ctx, versioned)
	if err != nil {
		return err
	}
	response := untyped.(*kmsg.FetchResponse)
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			if p := asked[key{topic.Topic, topic.TopicID, answer.Partition}]; p != nil {
				p.answer = answer
				p.err = kerr.ErrorForCode(answer.ErrorCode)
			}
		}
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// findStarts sends a partition whose offset is not in its log to the start of that, which skips nothing.
func (f *fetch) findStarts(ctx context.Context, broker *kgo.Broker) {
	var strays []partitionID
	for _, p := range f.parts {
		if errors.Is(p.err, kerr.OffsetOutOfRange) {
			strays = append(strays, p.partitionID)
		}
	}
	starts := listOffsets(ctx, broker, strays, earliestOffset)
	for _, p := range f.parts {
		if start, ok := starts[p.partitionID]; ok && start != p.from.Offset {
			p.resumeAt = start
			p.err = nil
		}
	}
}
