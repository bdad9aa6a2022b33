package kafka

import (
	"math/rand/v2"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// spread places a record with a key where the Java client would, and deals the others out in runs, one
// for each partition in a round. The client's own ways stay with one partition for a round or more,
// which would leave all consumers of a quiet topic idle but one.
type spread struct {
	records atomic.Int64 // in the current round
}

func (s *spread) ForTopic(topic string) kgo.TopicPartitioner {
	return &topicSpread{spread: s, keyed: kgo.StickyKeyPartitioner(nil).ForTopic(topic), turn: rand.N(1 << 16)}
}

// topicSpread is called by one goroutine at a time.
type topicSpread struct {
	*spread
	keyed       kgo.TopicPartitioner
	turn, dealt int
}

func (*topicSpread) RequiresConsistency(r *kgo.Record) bool { return r.Key != nil }

func (t *topicSpread) Partition(r *kgo.Record, partitions int) int {
	if r.Key != nil {
		return t.keyed.Partition(r, partitions)
	}
	if t.dealt >= int(t.records.Load())/partitions {
		t.turn, t.dealt = (t.turn+1)%partitions, 0
	}
	t.dealt++
	return t.turn % partitions
}
