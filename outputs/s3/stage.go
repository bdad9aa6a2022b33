package s3

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/outputs/internal/sorter"
	"github.com/pipeline/pipeline/plugins/sdk"
)

var (
	errNoMemory = errors.New("the output has no delivery memory for another object")
	errNoDisk   = errors.New("the pipeline's scratch disk is half full")
)

// stageLocked appends a delivery's events to their objects. It may drop the mutex.
func (o *output) stageLocked(ctx context.Context, d *sdk.Delivery) error {
	losses := o.losses
	s := sorter.New(d.Spans, o.keys.appendPrefix, o.keys.prefix.IsLiteral())
	defer s.Free()
	stager := stager{output: o}
	defer stager.freeStream()
	for s.NextRound(o.memory, int(o.memory.Usage().Floor/4)) {
		for _, sorted := range s.Piles {
			p := &pile{Pile: sorted, sorter: s}
			if len(p.Key) > maxPrefix {
				for e := range p.rest() {
					d.Reject(e.Offset(), fmt.Sprintf("the event makes a prefix of %d bytes, and the most is %d", len(p.Key), maxPrefix))
				}
			} else if err := stager.stageLocked(ctx, p); err != nil {
				return err
			}
		}
	}
	if o.losses != losses {
		return errUnreadable
	}
	return nil
}

// pile is events with one prefix.
type pile struct {
	sorter.Pile
	sorter *sorter.Sorter
	staged int
}

// rest yields the events that are not yet staged.
func (p *pile) rest() iter.Seq[*event.Event] {
	return func(yield func(*event.Event) bool) {
		skip := p.staged
		for _, e := range p.sorter.Events(p.Pile) {
			if skip > 0 {
				skip--
			} else if !yield(e) {
				return
			}
		}
	}
}

// stager writes piles to the scratch file.
type stager struct {
	*output
	stream *encoder.Stream // nil while it waits, since the uploader may need that memory

	object  *object // that the stream writes to
	written int     // the bytes of that object, less those in the stream's buffer
}

func (s *stager) freeStream() {
	if s.stream != nil {
		s.stream.Free()
		s.stream = nil
	}
}

// stageLocked makes room by completing objects early. If there is none even then, as on a full disk, it
// sends the events as they are: the disk may be full of a WAL that only their delivery can shrink.
func (s *stager) stageLocked(ctx context.Context, p *pile) (err error) {
	for drained := false; ; drained = true {
		if s.stream == nil {
			s.mu.Unlock()
			s.stream, err = encoder.NewStream(ctx, nil, s.memory)
			s.mu.Lock()
			if err != nil {
				return err
			}
		}
		before := p.staged
		noRoom := s.appendLocked(p)
		if noRoom == nil {
			return nil
		}
		s.freeStream()
		if drained && p.staged == before {
			s.logger.Warn("events cannot be buffered on the scratch disk, so they go into small objects without compression", "error", noRoom)
			return s.sendLocked(ctx, p)
		}
		if err := s.drainLocked(ctx); err != nil {
			return err
		}
	}
}

// appendLocked appends the rest of a pile, and seals each object that it fills.
func (s *stager) appendLocked(p *pile) error {
	if err := s.beginLocked(p); err != nil {
		return err
	}
	events := 0
	for e := range p.rest() {
		size := s.written + s.stream.Buffered()
		if size > 0 && !s.codec.LineFits(s.stream, e, int64(s.maxSize-size)) {
			if err := s.commitLocked(p, events); err != nil {
				return err
			}
			events = 0
			s.sealLocked(s.object)
			if err := s.beginLocked(p); err != nil {
				return err
			}
		}
		if s.codec.EncodeLine(s.stream, e) != nil {
			break
		}
		events++
	}
	if err := s.commitLocked(p, events); err != nil {
		return err
	}
	if s.object.size >= s.maxSize {
		s.sealLocked(s.object)
	}
	return nil
}

func (s *stager) beginLocked(p *pile) error {
	s.object = s.objectLocked(p.Key)
	if s.object == nil {
		return errNoMemory
	}
	s.written = s.object.size
	s.stream.Reset(s)
	return nil
}

// commitLocked makes the events written since beginLocked part of the object. After a failure the object
// ends before them.
func (s *stager) commitLocked(p *pile, events int) error {
	if err := s.stream.Flush(); err != nil {
		s.sealLocked(s.object)
		return err
	}
	s.object.size = s.written
	p.staged += events
	return nil
}

// Write takes what the stream has encoded.
func (s *stager) Write(p []byte) (int, error) {
	if !s.staging.hasRoom(len(p)) {
		return 0, errNoDisk
	}
	n, err := s.object.content.Write(p)
	s.written += n
	return n, err
}

// sendLocked uploads the rest of a pile as one object, straight from the delivery. It drops the mutex.
func (s *stager) sendLocked(ctx context.Context, p *pile) error {
	key := s.keys.next(p.Key)
	s.mu.Unlock()
	defer s.mu.Lock()
	err := s.Do(ctx, httpclient.Request{
		Method: http.MethodPut,
		URL:    s.url(key, nil),
		Header: s.headerFor(s.codec.ContentType()),
		Body: func(stream *encoder.Stream) error {
			for e := range p.rest() {
				if err := s.codec.EncodeLine(stream, e); err != nil {
					return err
				}
			}
			return nil
		},
	})
	if err == nil {
		s.completed.Add(1)
	}
	return s.explain(err)
}
