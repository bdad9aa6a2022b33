package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type startOffsets = map[string]map[int32]kgo.Offset

// startOptions hand the committed offsets of assigned partitions to p. The client is given none of
// them, so it fetches nothing itself. After an error it joins the group again.
func (in *input) startOptions(p *progress) []kgo.Opt {
	var client *kgo.Client // the second callback is not given it, and always follows the first
	return []kgo.Opt{
		kgo.OnOffsetsFetched(func(_ context.Context, c *kgo.Client, _ *kmsg.OffsetFetchResponse) error {
			client = c
			return nil
		}),
		kgo.AdjustFetchOffsetsFn(func(ctx context.Context, assigned startOffsets) (startOffsets, error) {
			starts := map[partitionID]kgo.EpochOffset{}
			for topic, partitions := range assigned {
				for number, start := range partitions {
					starts[partitionID{topic, number}] = start.EpochOffset()
				}
			}
			if in.settings.Start == "latest" {
				if err := in.startAtEnds(ctx, client, starts); err != nil {
					return nil, err
				}
			}
			p.start(starts)
			return startOffsets{}, nil
		}),
	}
}

// startAtEnds fills in starts for start = "latest", which passes over only what a topic held when the
// group first came to it.
//
// The member that finds no offset in a whole topic commits the end of every partition, its own or not.
// So a partition without an offset, in a topic that has some, was added later and is read from its
// beginning. So is a topic that was made while the input waited for it.
func (in *input) startAtEnds(ctx context.Context, client *kgo.Client, starts map[partitionID]kgo.EpochOffset) error {
	unstarted := map[string]bool{}
	for id, start := range starts {
		if start.Offset < 0 {
			unstarted[id.topic] = true
		}
	}
	if len(unstarted) == 0 {
		return nil
	}
	described, err := describe(ctx, client, slices.Collect(maps.Keys(unstarted)), refreshPause)
	if err != nil {
		return err
	}
	for _, topic := range described {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return err
		}
		var partitions []partitionID
		for _, partition := range topic.Partitions {
			partitions = append(partitions, partitionID{*topic.Topic, partition.Partition})
		}
		offsets, err := committedOffsets(ctx, client, in.settings.Group, *topic.Topic, partitions)
		if err == nil && len(offsets) == 0 {
			which := int64(latestOffset)
			if in.topics.wasMadeLater(*topic.Topic) {
				which = earliestOffset
			}
			offsets = listOffsets(ctx, client, partitions, which)
			err = commitFirstOffsets(ctx, client, in.settings.Group, topic, offsets)
		}
		if err != nil {
			return err
		}
		for id, offset := range offsets {
			if start, assigned := starts[id]; assigned && start.Offset < 0 {
				starts[id] = kgo.EpochOffset{Epoch: -1, Offset: offset}
			}
		}
	}
	return nil
}

// committedOffsets leaves out those of a topic's partitions that have none.
func committedOffsets(ctx context.Context, client *kgo.Client, group, topic string, partitions []partitionID) (map[partitionID]int64, error) {
	asked := kmsg.OffsetFetchRequestTopic{Topic: topic}
	for _, id := range partitions {
		asked.Partitions = append(asked.Partitions, id.number)
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = group
	request.Topics = append(request.Topics, asked)
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	err = kerr.ErrorForCode(response.ErrorCode)
	offsets := map[partitionID]int64{}
	for _, answered := range response.Topics {
		for _, partition := range answered.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			if partition.Offset >= 0 {
				offsets[partitionID{topic, partition.Partition}] = partition.Offset
			}
		}
	}
	return offsets, err
}

// commitFirstOffsets commits all of a topic's partitions in one request, or none.
func commitFirstOffsets(ctx context.Context, client *kgo.Client, group string, topic kmsg.MetadataResponseTopic, offsets map[partitionID]int64) error {
	commits := kmsg.OffsetCommitRequestTopic{Topic: *topic.Topic, TopicID: topic.TopicID}
	for _, partition := range topic.Partitions {
		offset, ok := offsets[partitionID{commits.Topic, partition.Partition}]
		if !ok {
			return cmp.Or(ctx.Err(), fmt.Errorf("no broker reports the end offset of %s partition %d", commits.Topic, partition.Partition))
		}
		commit := kmsg.NewOffsetCommitRequestTopicPartition()
		commit.Partition = partition.Partition
		commit.Offset = offset
		commits.Partitions = append(commits.Partitions, commit)
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = group
	request.MemberID, request.Generation = client.GroupMetadata()
	request.Topics = append(request.Topics, commits)
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return commitError(response)
}

// commitError returns the first of the partitions' errors.
func commitError(response *kmsg.OffsetCommitResponse) (err error) {
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}
