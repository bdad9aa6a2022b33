package kafka

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type startOffsets = map[string]map[int32]kgo.Offset

// startAtEnds returns the options for start = "latest".
func startAtEnds(group string) []kgo.Opt {
	var client *kgo.Client // the second callback is not given it, and always follows the first
	return []kgo.Opt{
		kgo.OnOffsetsFetched(func(_ context.Context, c *kgo.Client, _ *kmsg.OffsetFetchResponse) error {
			client = c
			return nil
		}),
		kgo.AdjustFetchOffsetsFn(func(ctx context.Context, starts startOffsets) (startOffsets, error) {
			return starts, commitEnds(ctx, client, group, starts)
		}),
	}
}

// commitEnds commits the end of each assigned partition for which the group has no offset, and starts
// it there. Left uncommitted, "latest" would mean a later offset to the next owner, who would skip all
// that had come meanwhile. After an error the client joins the group again.
func commitEnds(ctx context.Context, client *kgo.Client, group string, starts startOffsets) error {
	var unstarted []partitionID
	for topic, partitions := range starts {
		for number, start := range partitions {
			if start.EpochOffset().Offset < 0 {
				unstarted = append(unstarted, partitionID{topic, number})
			}
		}
	}
	if len(unstarted) == 0 {
		return nil
	}
	// The client's own ways to commit expect the partitions to have started.
	ends, request := listOffsets(ctx, client, unstarted, latestOffset), kmsg.NewPtrOffsetCommitRequest()
	request.Group = group
	request.MemberID, request.Generation = client.GroupMetadata()
	byTopic := map[string][]kmsg.OffsetCommitRequestTopicPartition{}
	for _, id := range unstarted {
		end, ok := ends[id]
		if !ok {
			return cmp.Or(ctx.Err(), fmt.Errorf("no broker says where %s partition %d ends", id.topic, id.number))
		}
		commit := kmsg.NewOffsetCommitRequestTopicPartition()
		commit.Partition, commit.Offset = id.number, end
		byTopic[id.topic] = append(byTopic[id.topic], commit)
		starts[id.topic][id.number] = kgo.NewOffset().At(end)
	}
	for topic, commits := range byTopic {
		request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: commits})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}
