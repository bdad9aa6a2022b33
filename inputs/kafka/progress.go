package kafka

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/plugins/sdk"
)

type partitionID struct {
	topic  string
	number int32
}

// mark is the offset to commit for a partition, once all that was emitted before it is safe.
type mark struct {
	partitionID
	next kgo.EpochOffset
}

// partition is where this member stands in one that it owns. Offsets are -1 until they are known.
type partition struct {
	safe       kgo.EpochOffset
	start, end int64 // the first offset that this member has to consume, and the one after the last
}

// flight is the marks of an emitted batch that is not yet safe.
type flight struct {
	marks  []mark
	landed chan struct{}
}

// progress turns the safety of batches into offsets.
//
// A batch may become safe after its partition has left this member and come back. Its mark still
// holds, since the member consumed every record between a committed offset and that one.
type progress struct {
	trusted context.Context // once it ends, no batch counts as safe

	mu     sync.Mutex
	owned  map[partitionID]*partition
	latest *flight // nil if every batch has landed
	broken bool    // a batch never became safe, so no later mark holds
}

func newProgress(trusted context.Context) *progress {
	return &progress{trusted: trusted, owned: map[partitionID]*partition{}}
}

func (p *progress) assign(topics map[string][]int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for topic, numbers := range topics {
		for _, number := range numbers {
			p.owned[partitionID{topic, number}] = &partition{safe: kgo.EpochOffset{Offset: -1}, start: -1, end: -1}
		}
	}
}

func (p *progress) revoke(topics map[string][]int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for topic, numbers := range topics {
		for _, number := range numbers {
			delete(p.owned, partitionID{topic, number})
		}
	}
}

// fetched notes the first offset of a fetch, and the end of its partition.
func (p *progress) fetched(id partitionID, first, end int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if owned := p.owned[id]; owned != nil {
		owned.end = end
		if owned.start < 0 {
			owned.start = first
		}
	}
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
		p.advance(f.marks)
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
		p.advance(marks)
		return
	}
	for _, m := range marks {
		superseded := func(other mark) bool { return other.partitionID == m.partitionID }
		p.latest.marks = append(slices.DeleteFunc(p.latest.marks, superseded), m)
	}
}

func (p *progress) advance(marks []mark) {
	for _, m := range marks {
		if owned := p.owned[m.partitionID]; owned != nil && !p.broken {
			owned.safe = m.next
		}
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

func (p *progress) safeOffsets() map[string]map[int32]kgo.EpochOffset {
	p.mu.Lock()
	defer p.mu.Unlock()
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for id, owned := range p.owned {
		if owned.safe.Offset < 0 {
			continue
		}
		if offsets[id.topic] == nil {
			offsets[id.topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[id.topic][id.number] = owned.safe
	}
	return offsets
}

// each calls visit, under the lock, for every partition that the member owns.
func (p *progress) each(visit func(partitionID, *partition)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, owned := range p.owned {
		visit(id, owned)
	}
}

func (p *progress) lag() (metrics []sdk.Metric) {
	p.each(func(id partitionID, owned *partition) {
		if position := max(owned.start, owned.safe.Offset); position >= 0 && owned.end >= 0 {
			metrics = append(metrics, sdk.Metric{
				Name:   "kafka_lag_records",
				Help:   "Records in a partition of this consumer whose events are not yet safe.",
				Labels: map[string]string{"topic": id.topic, "partition": strconv.Itoa(int(id.number))},
				Value:  float64(max(owned.end-position, 0)),
			})
		}
	})
	return metrics
}
