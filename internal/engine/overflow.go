package engine

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/wait"
)

// overflow is the rest of a large filtered group, packed into a scratch file that has no name.
//
// One event can grow to an eighth of the memory limit, and its pipeline can get stuck halfway through
// it. A few such pipelines would pass the limit if each kept its group.
type overflow struct {
	pipeline *pipeline
	file     *os.File
	pieces   []overflowPiece // not yet read back
	size     int64           // charged to the pipeline's scratch share
}

type overflowPiece struct {
	offset        int64
	bytes, events int
}

// newOverflow returns nil if there is no disk for the events.
func (p *pipeline) newOverflow(events []*event.Event) *overflow {
	o := &overflow{pipeline: p}
	if err := o.write(events); err != nil {
		p.logger.Warn("filtered events stay in memory beyond the pipeline's share, because no scratch file can be written", "error", err)
		o.close()
		return nil
	}
	return o
}

func (o *overflow) write(events []*event.Event) (err error) {
	p := o.pipeline
	if o.file, err = os.CreateTemp(p.daemon.dataDir, ".overflow-*"); err != nil {
		return err
	}
	if err := os.Remove(o.file.Name()); err != nil {
		return err
	}
	for len(events) > 0 && err == nil {
		var batch *event.Batch
		batch, events = p.packSome(events)
		err = o.append(batch.Span())
		batch.Free()
	}
	return err
}

func (o *overflow) append(span event.Span) error {
	if refusal := o.pipeline.shares.scratch.Take(len(span.Records), accounting.Plain); refusal != nil {
		return refusal
	}
	o.pieces = append(o.pieces, overflowPiece{offset: o.size, bytes: len(span.Records), events: span.Count})
	o.size += int64(len(span.Records))
	_, err := o.file.Write(span.Records)
	return err
}

// readInto appends the first piece to a batch, and drops it.
func (o *overflow) readInto(batch *event.Batch) error {
	piece := o.pieces[0]
	buffer, _ := o.pipeline.account.Alloc(piece.bytes, accounting.Overdraft) // never refused
	defer buffer.Free()
	records := buffer.Bytes()[:piece.bytes]
	_, readErr := o.file.ReadAt(records, piece.offset)
	span, unpackErr := event.Unpack(records)
	if err := errors.Join(readErr, unpackErr); err != nil {
		return fmt.Errorf("reading filtered events back from a scratch file in data_dir: %w", err)
	}
	for e := range event.Events(span) {
		batch.Append(e)
	}
	o.pieces = o.pieces[1:]
	return nil
}

func (o *overflow) close() {
	if o.file != nil {
		_ = o.file.Close() // its contents are no longer wanted
	}
	o.pipeline.shares.scratch.Release(int(o.size))
}

// readOverflow moves a piece of the job's overflow to its full batches.
func (t *task) readOverflow() outcome {
	p, j := t.scheduler.pipeline, t.job
	j.closeFilling()
	t.handOver()
	batch := t.newBatch(j.overflow.pieces[0].bytes)
	if batch == nil {
		return refused
	}
	if err := j.overflow.readInto(batch); err != nil {
		batch.Free()
		p.logger.Error("the pipeline is waiting, because a scratch file cannot be read; check the disk under data_dir", "error", err)
		p.daemon.workers.block(func() { wait.Sleep(t.scheduler.filtering, time.Second) })
		return yielded
	}
	j.full = append(j.full, batch)
	t.handOver()
	if len(j.overflow.pieces) == 0 {
		j.overflow.close()
		j.overflow = nil
	}
	return proceed
}
