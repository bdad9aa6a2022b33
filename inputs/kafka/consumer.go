package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/internal/transport/kafkaclient"
)

const (
	// fetchWait is short because a broker with nothing to send holds one of few fetches meanwhile.
	fetchWait = 100 * time.Millisecond
	// idleTime is how long without records makes a consumer give back the memory that it borrowed.
	idleTime = 2 * time.Second
	// quietFailures is how many fetches in a row may fail without a warning, which takes a few seconds.
	quietFailures = 7
)

// cursor is where the consumer reads in a partition. Only its goroutine uses it.
type cursor struct {
	// next is where to fetch from. It runs ahead to the end of a response while that is decoded, so
	// that the next fetch can be under way, and comes back if the response is not read to its end.
	next kgo.EpochOffset
	// guessed says that next is 0 for want of a committed offset, so nothing is lost if the log starts later.
	guessed   bool
	topicID   [16]byte
	validated int32 // the leader epoch in which next is known to hold

	fetching bool
	// alone asks for its next batch with no other records in memory, after one did not fit.
	alone     bool
	failures  int
	notBefore time.Time
	servedAt  int // the turn in which it last got records
}

// consumer fetches the member's partitions and emits their records.
type consumer struct {
	client   *kgo.Client
	logger   *slog.Logger
	progress *progress
	topics   *topics
	window   *window
	reader   batchReader
	out      *emitter

	fetched  chan *fetch
	fetching sync.WaitGroup
	held     int            // fetches that are under way or being decoded
	busy     map[int32]bool // the brokers that have one under way
	askedAt  map[int32]int  // the turn in which each was last asked
	turn     int
}

// run returns nil when ctx ends, and an error that only a new client can get past.
func (c *consumer) run(ctx context.Context) error {
	c.fetched = make(chan *fetch, c.window.slots)
	c.busy = map[int32]bool{}
	c.askedAt = map[int32]int{}
	c.reader.window = c.window
	ctx, cancel := context.WithCancel(ctx)
	defer c.fetching.Wait()
	defer cancel()

	tick := time.NewTicker(fetchWait) // notices new partitions and leaders, and the end of a backoff
	defer tick.Stop()
	for busyAt := time.Now(); ctx.Err() == nil; {
		if err := c.checkTopicIDs(); err != nil {
			return err
		}
		c.startFetches(ctx)
		select {
		case <-ctx.Done():
		case <-tick.C:
			if time.Since(busyAt) > idleTime {
				c.window.shrink()
			}
		case f := <-c.fetched:
			if f.bytes() > 0 {
				busyAt = time.Now()
			}
			if err := c.take(ctx, f); err != nil && ctx.Err() == nil {
				return err
			}
			if c.window.crowdsConnections() {
				c.window.shrink()
			}
		}
	}
	return nil
}

// checkTopicIDs fails if a topic has been made again, so that its old offsets mean nothing.
func (c *consumer) checkTopicIDs() error {
	leaders := c.topics.leaders()
	for _, p := range c.progress.readable() {
		id := leaders[p.partitionID].topicID
		if id != p.topicID && id != [16]byte{} && p.topicID != [16]byte{} {
			c.topics.markNew(p.topic)
			c.progress.abandon(p.topic)
			return fmt.Errorf("topic %s was deleted, so the consumer restarts: %w", p.topic, kerr.UnknownTopicID)
		}
	}
	return nil
}

func (c *consumer) startFetches(ctx context.Context) {
	for c.held < c.window.slots {
		f := c.plan()
		if f == nil {
			return
		}
		c.held++
		c.busy[f.broker] = true
		c.askedAt[f.broker] = c.turn
		c.window.addResponse(f.size) // until its true size is known
		c.fetching.Go(func() {
			f.run(ctx, c.client)
			c.fetched <- f
		})
	}
}

// plan returns the next fetch, or nil if there is none to make now. Brokers take turns, and so do
// their partitions at being first, since only the first is sure to get its batch.
func (c *consumer) plan() *fetch {
	leaders, now := c.topics.leaders(), time.Now()
	var due []*partition
	for _, p := range c.progress.readable() {
		leader, known := leaders[p.partitionID]
		switch {
		case p.fetching && p.alone:
			return nil
		case !known:
			c.topics.refresh()
		case !p.fetching && !now.Before(p.notBefore) && (p.alone || !c.busy[leader.broker]):
			due = append(due, p)
		}
	}
	if len(due) == 0 {
		return nil
	}
	slices.SortFunc(due, func(a, b *partition) int {
		return cmp.Or(c.askedAt[leaders[a.partitionID].broker]-c.askedAt[leaders[b.partitionID].broker], a.servedAt-b.servedAt)
	})
	f := &fetch{size: c.window.fetchSize(), wait: fetchWait}
	if i := slices.IndexFunc(due, func(p *partition) bool { return p.alone }); i >= 0 {
		if c.held > 0 {
			return nil
		}
		due = due[i : i+1]
		f = &fetch{size: leastFetch}
	}
	c.turn++
	f.broker = leaders[due[0].partitionID].broker
	for _, p := range due {
		leader := leaders[p.partitionID]
		if leader.broker != f.broker || p.topicID != leader.topicID && p.topicID != [16]byte{} {
			continue
		}
		p.fetching = true
		p.topicID = leader.topicID
		validate := p.next.Epoch >= 0 && leader.epoch > max(p.next.Epoch, p.validated)
		f.parts = append(f.parts, &part{partition: p, leader: leader, from: p.next, validate: validate, resumeAt: -1})
	}
	return f
}

// take emits the records of a fetch. Its error is the pipeline's: Kafka's are retried.
func (c *consumer) take(ctx context.Context, f *fetch) error {
	size := f.bytes()
	c.window.removeResponse(f.size)
	c.window.addResponse(size)
	defer c.window.removeResponse(size)
	defer func() { c.held-- }()
	delete(c.busy, f.broker)

	var readable []*part
	for _, p := range f.parts {
		p.fetching = false
		switch err := cmp.Or(f.err, p.err); {
		case p.from != p.next: // the response before this one was not read to its end
		case err != nil:
			c.fail(p.partition, err)
		case p.resumeAt >= 0:
			c.resume(p)
		default:
			p.validated = p.leader.epoch
			p.next = p.responseEnd()
			readable = append(readable, p)
		}
	}
	c.startFetches(ctx)

	c.out.begin()
	defer c.out.end()
	for _, p := range readable {
		reached, err := c.emit(p)
		if c.out.err != nil {
			return err
		}
		p.next = reached
		switch got := len(p.answer.RecordBatches); {
		case reached != p.from:
			p.guessed = false
			p.servedAt = c.turn
			c.recover(p.partition)
		case got == 0 && (size == 0 || p == f.parts[0]): // it has nothing to read, and was not merely crowded out
			c.recover(p.partition)
		case got == size && err == nil && !p.leaving.Load():
			err = fmt.Errorf("%w: the broker sent no whole batch that follows the offset", errDamaged)
		}
		if err != nil {
			c.fail(p.partition, err)
		}
	}
	return nil
}

// responseEnd returns the position after the last whole batch that was fetched.
func (p *part) responseEnd() kgo.EpochOffset {
	end := p.from
	for batch, rest := cutBatch(p.answer.RecordBatches); batch != nil; batch, rest = cutBatch(rest) {
		if after := batch.end(); after.Offset > end.Offset {
			end = after
		}
	}
	return end
}

// emit decodes a partition's batches one at a time, and returns how far it came.
func (c *consumer) emit(p *part) (reached kgo.EpochOffset, err error) {
	reached = p.from
	if len(p.answer.RecordBatches) == 0 {
		return reached, nil
	}
	c.progress.fetched(p.partition, p.from.Offset, p.answer.LastStableOffset)
	c.out.beginPartition(p.partition)
	c.reader.aborted = p.answer.AbortedTransactions
	visit := func(r *record) error {
		if r.offset < reached.Offset {
			return nil
		}
		if err := c.out.add(r); err != nil {
			return err
		}
		reached = kgo.EpochOffset{Epoch: r.epoch, Offset: r.offset + 1}
		c.out.mark(p.partition, reached)
		return nil
	}
	for batch, rest := cutBatch(p.answer.RecordBatches); batch != nil && !p.leaving.Load(); batch, rest = cutBatch(rest) {
		if err := c.reader.read(batch, visit); err != nil {
			return reached, err
		}
		if after := batch.end(); after.Offset > reached.Offset {
			reached = after
			c.out.mark(p.partition, reached)
		}
	}
	return reached, nil
}

// resume moves a cursor whose offset is not in the partition's log.
func (c *consumer) resume(p *part) {
	p.next = kgo.EpochOffset{Epoch: -1, Offset: p.resumeAt}
	where := []any{"topic", p.topic, "partition", p.number, "offset", p.from.Offset, "resumes_at", p.resumeAt}
	switch {
	case p.guessed:
		return
	case p.resumeAt > p.from.Offset:
		lost := p.resumeAt - p.from.Offset
		c.topics.countLost(p.topic, lost)
		c.logger.Warn("Kafka deleted records before they were consumed; raise the topic's retention, or consume faster",
			append(where, "records", lost)...)
	default:
		c.logger.Warn("Kafka has lost records that were consumed, so the consumer goes back and may repeat events", where...)
	}
	c.progress.skipped([]mark{{p.partition, p.next}})
}

func (c *consumer) recover(p *partition) {
	p.alone = false
	p.failures = 0
	c.progress.block(p, "")
}

// fail backs a partition off, and reports what an operator must fix.
func (c *consumer) fail(p *partition, err error) {
	where := []any{"topic", p.topic, "partition", p.number, "offset", p.next.Offset}
	tooLarge := errors.Is(err, errBatchTooLarge) || isResponseTooLarge(err)
	switch refusal, refused := errors.AsType[*kerr.Error](err); {
	case (tooLarge || errors.Is(err, errWindowFull)) && !p.alone:
		p.alone = true
		return
	case errors.Is(err, errWindowFull): // events hold the memory, and will drain
	case tooLarge:
		c.window.shrink()
		c.progress.block(p, "batch_too_large")
		c.logger.Warn("a batch of Kafka records does not fit in the inputs budget, so its partition waits; "+
			"raise memory.limit or memory.inputs", append(where, "error", err)...)
	case errors.Is(err, errDamaged):
		c.progress.block(p, "batch_damaged")
		c.logger.Warn("a batch of Kafka records cannot be read, so its partition waits; "+
			"to skip it, stop the group and set its offset past the batch", append(where, "error", err)...)
	case refused && !refusal.Retriable && refusal != kerr.OffsetOutOfRange:
		c.progress.block(p, "refused")
		kafkaclient.Warn(c.logger, "cannot read a Kafka partition; retrying", err, where...)
	default: // most likely its leader has changed, which is worth a warning only if it lasts
		c.topics.refresh()
		if p.failures >= quietFailures {
			kafkaclient.Warn(c.logger, "cannot read a Kafka partition; retrying", err, where...)
		}
	}
	p.failures++
	p.notBefore = time.Now().Add(kafkaclient.Backoff(p.failures))
}
