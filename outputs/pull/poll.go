package pull

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	deliveryHeader = "Pipeline-Delivery"
	eventsHeader   = "Pipeline-Events"

	// glance is the least that a poll waits, since a delivery is made only once somebody asks for
	// it. It is also how often a longer poll looks whether the queue has stopped.
	glance = 250 * time.Millisecond
)

// poll is a request that waits for a delivery. Whoever takes it out of the pollQueue answers it.
type poll struct {
	w        http.ResponseWriter
	gone     context.Context // ends when the consumer disconnects
	answered chan error
}

// pollQueue holds the waiting polls, oldest first.
type pollQueue struct {
	mu      sync.Mutex
	waiting []*poll
	arrival chan struct{} // closed by the next add, if anybody waits for that
}

func (q *pollQueue) add(p *poll) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, p)
	if q.arrival != nil {
		close(q.arrival)
		q.arrival = nil
	}
}

// withdraw reports whether the poll was still waiting.
func (q *pollQueue) withdraw(p *poll) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, p)
	if i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return i >= 0
}

// oldest waits until there is a poll, and leaves it in the queue.
func (q *pollQueue) oldest(ctx context.Context) (*poll, error) {
	for {
		q.mu.Lock()
		if len(q.waiting) > 0 {
			p := q.waiting[0]
			q.mu.Unlock()
			return p, nil
		}
		if q.arrival == nil {
			q.arrival = make(chan struct{})
		}
		arrival := q.arrival
		q.mu.Unlock()
		select {
		case <-arrival:
		case <-ctx.Done():
			return nil, fmt.Errorf("no consumer is polling: %w", context.Cause(ctx))
		}
	}
}

func (o *output) poll(w http.ResponseWriter, r *http.Request, conn *httpserver.Conn) *httpserver.Refusal {
	wait, ok := parseWait(r.URL.Query().Get("wait"))
	if !ok {
		return httpserver.Refuse(http.StatusBadRequest, "wait must be a duration such as 5s or 500ms")
	}
	p := &poll{w: w, gone: r.Context(), answered: make(chan error, 1)}
	o.polls.add(p)
	refusal := o.linger(p, max(wait, glance))
	if o.polls.withdraw(p) {
		if refusal == nil {
			w.WriteHeader(http.StatusNoContent)
		}
		return refusal
	}
	if <-p.answered != nil {
		_ = conn.Close() // so that a part of a delivery cannot pass for the whole
	}
	return nil
}

// linger returns when the poll has been answered or should wait no longer.
func (o *output) linger(p *poll, wait time.Duration) *httpserver.Refusal {
	for deadline := time.Now().Add(wait); time.Until(deadline) > 0; {
		select {
		case err := <-p.answered:
			p.answered <- err
			return nil
		case <-p.gone.Done():
			return nil
		case <-o.closing:
			return &httpserver.Refusal{Status: http.StatusServiceUnavailable, Reason: accounting.ShuttingDown, Message: "the output is stopping"}
		case <-time.After(min(glance, time.Until(deadline))):
		}
		if stop, ok := errors.AsType[*accounting.Refusal](o.queue.Stopped()); ok {
			return &httpserver.Refusal{Status: http.StatusInsufficientStorage, Reason: stop.Reason, Message: stop.Error()}
		}
		if o.server.Crowded() || o.server.HasWaitingHeader() {
			return nil // the connection or request that waits may bring the ACK that every poll waits for
		}
	}
	return nil
}

func parseWait(text string) (time.Duration, bool) {
	if text == "" {
		return 0, true
	}
	wait, err := time.ParseDuration(text)
	return wait, err == nil && wait >= 0
}

// Await keeps the engine from making a delivery that nobody has asked for.
func (o *output) Await(ctx context.Context) error {
	_, err := o.polls.oldest(ctx)
	return err
}

// Write answers the oldest poll with the delivery.
func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	p, err := o.polls.oldest(ctx)
	for err == nil && !o.polls.withdraw(p) {
		p, err = o.polls.oldest(ctx)
	}
	if err != nil {
		return err
	}
	err = o.send(ctx, p, d)
	p.answered <- err
	if err != nil {
		return fmt.Errorf("the answer to a poll could not be written: %w", err)
	}
	d.Defer()
	return nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

// send writes the answer. Other polls wait meanwhile, so a consumer that stops reading is given up
// after idle_timeout, however long ack_timeout is.
func (o *output) send(ctx context.Context, p *poll, d *sdk.Delivery) (err error) {
	control := http.NewResponseController(p.w)
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = control.SetWriteDeadline(time.Now())
		close(interrupted)
	})
	defer func() {
		if !stop() {
			<-interrupted
			err = context.Cause(ctx)
		}
	}()

	consumer := writerFunc(func(data []byte) (int, error) {
		if o.idleTimeout > 0 {
			_ = control.SetWriteDeadline(time.Now().Add(o.idleTimeout))
		}
		// This comes second, so that the line above cannot undo an interruption.
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return p.w.Write(data)
	})
	header := p.w.Header()
	header.Set("Content-Type", o.encoder.ContentType())
	header.Set(deliveryHeader, formatID(d.ID))
	header.Set(eventsHeader, strconv.Itoa(d.Len()))
	if err := o.encoder.Write(ctx, consumer, o.memory, d); err != nil {
		return err
	}
	if err := control.Flush(); err != nil {
		return err
	}
	// The last chunk is written after this returns, so a consumer that has left cannot have it all.
	if p.gone.Err() != nil {
		return errors.New("the consumer disconnected")
	}
	return nil
}
