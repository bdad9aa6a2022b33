package kafka

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/plugins/sdk"
)

type partitionID struct {
	topic  string
	number int32
}

// mark is the offset to commit for a partition, once all that was emitted before it is safe.
type mark struct {
	partition *partition
	next      kgo.EpochOffset
}

// partition is one that this member owns. One that leaves and comes back is a new partition, which
// the marks from before do not move.
type partition struct {
	partitionID
	cursor
	leaving atomic.Bool // it is being handed over, so no more of it is read

	// Guarded by progress.mu. Offsets are -1 until they are known.
	safe, committed kgo.EpochOffset
	start, end      int64  // the first offset that this member has to consume, and the one after the last
	blocked         string // why it cannot be read, or ""
}

// flight is the marks of an emitted batch that is not yet safe.
type flight struct {
	marks  []mark
	landed chan struct{}
}

// progress turns the safety of batches into offsets.
type progress struct {
	trusted context.Context // once it ends, no batch counts as safe

	committing sync.Mutex // held from choosing offsets until they are committed, so that none overtakes a later one

	mu     sync.Mutex
	owned  map[partitionID]*partition
	latest *flight // nil if every batch has landed
	broken bool    // a batch never became safe, so no later mark holds
}

func newProgress(trusted context.Context) *progress {
	return &progress{trusted: trusted, owned: map[partitionID]*partition{}}
}

// start takes on partitions at their committed offsets. One without is read from its beginning.
func (p *progress) start(offsets map[partitionID]kgo.EpochOffset) {
	p.mu.Lock()
	defer p.mu.Unlock()
	unknown := kgo.EpochOffset{Epoch: -1, Offset: -1}
	for id, offset := range offsets {
		if p.owned[id] != nil {
			continue
		}
		added := &partition{partitionID: id, safe: unknown, committed: unknown, start: max(offset.Offset, -1), end: -1}
		added.next = offset
		if offset.Offset < 0 {
			added.next = kgo.EpochOffset{Epoch: -1}
			added.guessed = true
		}
		p.owned[id] = added
	}
}

// stopReading is the first step of giving partitions up, and revoke the last.
func (p *progress) stopReading(topics map[string][]int32) {
	p.each(func(owned *partition) {
		if slices.Contains(topics[owned.topic], owned.number) {
			owned.leaving.Store(true)
		}
	})
}

func (p *progress) revoke(topics map[string][]int32) {
	p.stopReading(topics)
	p.each(func(owned *partition) {
		if slices.Contains(topics[owned.topic], owned.number) {
			delete(p.owned, owned.partitionID)
		}
	})
}

// abandon forgets a topic's offsets, so that none is committed.
func (p *progress) abandon(topic string) {
	p.each(func(owned *partition) {
		if owned.topic == topic {
			delete(p.owned, owned.partitionID)
		}
	})
}

func (p *progress) readable() (partitions []*partition) {
	p.each(func(owned *partition) {
		if !owned.leaving.Load() {
			partitions = append(partitions, owned)
		}
	})
	return partitions
}

// fetched notes the first offset of a fetch, and the end of its partition.
func (p *progress) fetched(owned *partition, first, end int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	owned.end = end
	if owned.start < 0 {
		owned.start = first
	}
}

func (p *progress) block(owned *partition, reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	owned.blocked = reason
}

// emitted returns the function to call when a batch is safe. Batches land in the order of the calls.
func (p *progress) emitted(marks []mark) func(error) {
	f := &flight{marks: marks, landed: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = f
	return func(err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.broken = p.broken || err != nil || p.trusted.Err() != nil
		p.advanceLocked(f.marks)
		if p.latest == f {
			p.latest = nil
		}
		close(f.landed)
	}
}

// skipped takes the marks of records that gave no events, which are safe when all before them are.
func (p *progress) skipped(marks []mark) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest == nil {
		p.advanceLocked(marks)
		return
	}
	for _, m := range marks {
		superseded := func(other mark) bool { return other.partition == m.partition }
		p.latest.marks = append(slices.DeleteFunc(p.latest.marks, superseded), m)
	}
}

func (p *progress) advanceLocked(marks []mark) {
	if p.broken {
		return
	}
	for _, m := range marks {
		m.partition.safe = m.next
	}
}

// await returns when all that has been emitted so far has landed, or ctx ends.
func (p *progress) await(ctx context.Context) {
	p.mu.Lock()
	latest := p.latest
	p.mu.Unlock()
	if latest != nil {
		select {
		case <-latest.landed:
		case <-ctx.Done():
		}
	}
}

// commit calls send with the safe offsets that have moved, if any have.
func (p *progress) commit(send func(map[string]map[int32]kgo.EpochOffset) error) error {
	p.committing.Lock()
	defer p.committing.Unlock()
	var moved []mark
	offsets := map[string]map[int32]kgo.EpochOffset{}
	p.each(func(owned *partition) {
		if owned.safe == owned.committed {
			return
		}
		if offsets[owned.topic] == nil {
			offsets[owned.topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[owned.topic][owned.number] = owned.safe
		moved = append(moved, mark{owned, owned.safe})
	})
	if len(moved) == 0 {
		return nil
	}
	if err := send(offsets); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range moved {
		m.partition.committed = m.next
	}
	return nil
}

// each calls visit, under the lock, for every partition that the member owns.
func (p *progress) each(visit func(*partition)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, owned := range p.owned {
		visit(owned)
	}
}

func (p *progress) metrics() (metrics []sdk.Metric) {
	p.each(func(owned *partition) {
		number := strconv.Itoa(int(owned.number))
		if position := max(owned.start, owned.safe.Offset); position >= 0 && owned.end >= 0 {
			metrics = append(metrics, sdk.Metric{
				Name:   "kafka_lag_records",
				Help:   "Records in a partition of this consumer whose events are not yet safe.",
				Labels: map[string]string{"topic": owned.topic, "partition": number},
				Value:  float64(max(owned.end-position, 0)),
			})
		}
		if owned.blocked != "" {
			metrics = append(metrics, sdk.Metric{
				Name:   "kafka_partition_blocked",
				Help:   "1 for a partition of this consumer that cannot be read until the cause is fixed.",
				Labels: map[string]string{"topic": owned.topic, "partition": number, "reason": owned.blocked},
				Value:  1,
			})
		}
	})
	return metrics
}
