package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/internal/wait"
)

const (
	watchInterval = 2 * time.Second
	// What ListOffsets takes in place of a time.
	latestOffset, earliestOffset = -1, -2
)

// keepMeasuring learns how the lag grows while fetching is paused.
func keepMeasuring(ctx context.Context, client *kgo.Client, p *progress) {
	for wait.Sleep(ctx, watchInterval) {
		var all, unstarted []partitionID
		p.each(func(owned *partition) {
			all = append(all, owned.partitionID)
			if owned.start < 0 {
				unstarted = append(unstarted, owned.partitionID)
			}
		})
		ends := listOffsets(ctx, client, all, latestOffset)
		starts := listOffsets(ctx, client, unstarted, earliestOffset)
		p.each(func(owned *partition) {
			if end, ok := ends[owned.partitionID]; ok {
				owned.end = end
			}
			if start, ok := starts[owned.partitionID]; ok && owned.start < 0 {
				owned.start = start
			}
		})
	}
}

// listOffsets leaves out the partitions that give no answer. The client warns of what is wrong.
func listOffsets(ctx context.Context, client kmsg.Requestor, partitions []partitionID, which int64) map[partitionID]int64 {
	if len(partitions) == 0 {
		return nil
	}
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, id := range partitions {
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition = id.number
		asked.Timestamp = which
		byTopic[id.topic] = append(byTopic[id.topic], asked)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = readCommitted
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
