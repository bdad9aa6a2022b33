package httpclient

import (
	"iter"
	"net/http"
	"slices"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Part is the run of a delivery's events that goes into one request. Events are named by their
// position in the delivery.
type Part struct {
	// From and To are the position of the first event, and the one after the last.
	From, To int
	*ledger
}

// ledger holds the verdicts that are final, whatever becomes of the other events.
type ledger struct {
	d        *sdk.Delivery
	splitOn  []int
	verdicts []verdict // by position; nil until there is one
}

type verdict struct {
	final, rejected bool
	reason          string
}

// Deliver calls send for all of a delivery, and for each half of any part that gets 413 or one of the
// statuses in splitOn. A single event that gets it becomes a dead letter. What send returns is the
// verdict on those of the part's events that it has not accepted or rejected singly, and a temporary
// failure ends the attempt.
func (c *Client) Deliver(d *sdk.Delivery, send func(Part) error, splitOn ...int) error {
	whole := Part{To: d.Len(), ledger: &ledger{d: d, splitOn: splitOn}}
	err := send(whole)
	if whole.splits(err) {
		if Status(err) == http.StatusRequestEntityTooLarge {
			c.env.Log.Warn("the server finds a request too large, so it is split; lower batch.max_size", "events", whole.To)
		} else {
			c.env.Log.Warn("the server refuses a whole request, so it is split to find the events at fault", "error", err)
		}
		err = whole.split(send)
	}
	whole.report(err)
	return err
}

func (p Part) splits(err error) bool {
	status := Status(err)
	return p.To-p.From > 1 && (status == http.StatusRequestEntityTooLarge || slices.Contains(p.splitOn, status))
}

// IsPermanent reports whether an error would make dead letters.
func IsPermanent(err error) bool {
	return new(delivery.Results).Answer(err).Verdict == delivery.Rejected
}

func (p Part) split(send func(Part) error) error {
	middle := (p.From + p.To) / 2
	if err := p.Send(p.From, middle, send); err != nil {
		return err
	}
	return p.Send(middle, p.To, send)
}

// Send is [Client.Deliver] for a range of the part's events. It settles them all, unless it returns a
// temporary failure.
func (p Part) Send(from, to int, send func(Part) error) error {
	if from >= to {
		return nil
	}
	piece := Part{from, to, p.ledger}
	switch err := send(piece); {
	case piece.splits(err):
		return piece.split(send)
	case err == nil:
		piece.settleRest(verdict{final: true})
	case IsPermanent(err):
		piece.settleRest(verdict{final: true, rejected: true, reason: err.Error()})
	default:
		return err
	}
	return nil
}

// Events yields the part's events that have no verdict yet, with their positions.
func (p Part) Events() iter.Seq2[int, *event.Event] {
	return func(yield func(int, *event.Event) bool) {
		at := 0
		for e := range p.d.Events() {
			if at >= p.To || at >= p.From && !p.Settled(at) && !yield(at, e) {
				return
			}
			at++
		}
	}
}

// Settled reports whether an event has been accepted or rejected.
func (p Part) Settled(at int) bool { return p.verdicts != nil && p.verdicts[at].final }

// Accept accepts one event.
func (p Part) Accept(at int) { p.settle(at, verdict{final: true}) }

// Reject makes one event a dead letter.
func (p Part) Reject(at int, reason string) {
	p.settle(at, verdict{final: true, rejected: true, reason: reason})
}

func (p Part) settleRest(v verdict) {
	for at := p.From; at < p.To; at++ {
		if !p.Settled(at) {
			p.settle(at, v)
		}
	}
}

func (l *ledger) settle(at int, v verdict) {
	if l.verdicts == nil {
		l.verdicts = make([]verdict, l.d.Len())
	}
	l.verdicts[at] = v
}

// report passes on the verdicts that differ from what err says of the delivery.
func (l *ledger) report(err error) {
	if l.verdicts == nil {
		return
	}
	at := 0
	for e := range l.d.Events() {
		if v := l.verdicts[at]; v.rejected {
			l.d.Reject(e.Offset(), v.reason)
		} else if v.final && err != nil {
			l.d.Accept(e.Offset())
		}
		at++
	}
}
