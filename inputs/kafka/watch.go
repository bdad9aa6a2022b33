package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/internal/transport/kafkaclient"
)

const (
	watchInterval = 2 * time.Second
	// What ListOffsets takes in place of a time.
	latestOffset, earliestOffset = -1, -2
)

// keepWatching learns what fetches do not tell: that a topic is missing, on which the client is
// silent, and how the lag grows while fetching is paused.
func (in *input) keepWatching(ctx context.Context, client *kgo.Client, p *progress) {
	for {
		in.checkTopics(ctx, client)
		in.measure(ctx, client, p)
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchInterval):
		}
	}
}

func (in *input) checkTopics(ctx context.Context, client *kgo.Client) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range in.settings.Topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := client.RequestCachedMetadata(ctx, request, 5*watchInterval)
	if err != nil {
		kafkaclient.Warn(in.env.Log, "cannot ask Kafka about its topics just now", err)
		return
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil && topic.Topic != nil {
			kafkaclient.Warn(in.env.Log, "cannot consume a Kafka topic just now", err, "topic", *topic.Topic)
			client.ForceMetadataRefresh()
		}
	}
}

func (in *input) measure(ctx context.Context, client *kgo.Client, p *progress) {
	var all, unstarted []partitionID
	committed := client.CommittedOffsets()
	p.each(func(id partitionID, owned *partition) {
		if at, ok := committed[id.topic][id.number]; ok && at.Offset > 0 {
			owned.start = max(owned.start, at.Offset)
		}
		all = append(all, id)
		if owned.start < 0 {
			unstarted = append(unstarted, id)
		}
	})
	ends := listOffsets(ctx, client, all, latestOffset)
	starts := ends
	if in.settings.Start == "earliest" {
		starts = listOffsets(ctx, client, unstarted, earliestOffset)
	}
	p.each(func(id partitionID, owned *partition) {
		if end, ok := ends[id]; ok {
			owned.end = end
		}
		if start, ok := starts[id]; ok && owned.start < 0 {
			owned.start = start
		}
	})
}

// listOffsets leaves out the partitions that give no answer. The client warns of what is wrong.
func listOffsets(ctx context.Context, client *kgo.Client, partitions []partitionID, which int64) map[partitionID]int64 {
	if len(partitions) == 0 {
		return nil
	}
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, id := range partitions {
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition, asked.Timestamp = id.number, which
		byTopic[id.topic] = append(byTopic[id.topic], asked)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = 1 // read committed, as the fetches do
	for topic, asked := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: asked})
	}
	response, _ := request.RequestWith(ctx, client)
	if response == nil {
		return nil
	}
	offsets := map[partitionID]int64{}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			if answer.ErrorCode == 0 {
				offsets[partitionID{topic.Topic, answer.Partition}] = answer.Offset
			}
		}
	}
	return offsets
}
