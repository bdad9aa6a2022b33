package kafka

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Upper bounds on the bytes that Kafka's format adds.
const (
	batchOverhead  = 512 // with its request's, and the topic's name
	recordOverhead = 24
	headerOverhead = 10
)

// wave is the records that the client holds at one time. It ends before any partition could need a
// second batch.
//
// The client would send that batch without waiting for the answer to the first. A broker refuses it
// for its sequence number if it has refused the first, but not once it has forgotten an idle producer:
// it then stores the second batch, which overtakes the first and is sent again with it.
type wave struct {
	mu      sync.Mutex
	bytes   map[topicPartition]*int
	latest  topicPartition // records come in runs, which spares most of them the map
	current *int           // its entry
	fullest int
}

type topicPartition struct {
	topic  string
	number int32
}

func (w *wave) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bytes = map[topicPartition]*int{}
	w.current = nil
	w.fullest = 0
}

// fits reports whether a record would join its partition's batch, whichever partition that is.
func (w *wave) fits(r *kgo.Record, maxBatch int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return batchOverhead+w.fullest+encodedSize(r) <= maxBatch
}

// OnProduceRecordPartitioned implements kgo.HookProduceRecordPartitioned.
func (w *wave) OnProduceRecordPartitioned(r *kgo.Record, _ int32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if id := (topicPartition{r.Topic, r.Partition}); w.current == nil || id != w.latest {
		if w.bytes[id] == nil {
			w.bytes[id] = new(int)
		}
		w.latest = id
		w.current = w.bytes[id]
	}
	*w.current += encodedSize(r)
	w.fullest = max(w.fullest, *w.current)
}

func encodedSize(r *kgo.Record) int {
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}
