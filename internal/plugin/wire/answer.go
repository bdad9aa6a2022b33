package wire

import (
	"errors"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// EncodeID returns a delivery's ID as a message.
func EncodeID(id delivery.ID) *pb.DeliveryID {
	return &pb.DeliveryID{Run: id.Run, Serial: id.Serial, Attempt: uint32(id.Attempt)}
}

// DecodeID is the reverse of [EncodeID].
func DecodeID(id *pb.DeliveryID) delivery.ID {
	return delivery.ID{Run: id.GetRun(), Serial: id.GetSerial(), Attempt: int(id.GetAttempt())}
}

// The protocol's verdicts are delivery's, moved up by one to make room for "unspecified".
func encodeVerdict(verdict delivery.Verdict) pb.Verdict { return pb.Verdict(verdict) + 1 }

func decodeVerdict(verdict pb.Verdict) (delivery.Verdict, error) {
	if verdict < pb.Verdict_VERDICT_ACCEPTED || verdict > pb.Verdict_VERDICT_REJECTED {
		return 0, Violation("an answer has the verdict %v", verdict)
	}
	return delivery.Verdict(verdict - 1), nil
}

// EncodeAnswer returns an answer as the messages that it needs.
func EncodeAnswer(id delivery.ID, answer delivery.Answer) []*pb.Answer {
	const exceptionOverhead = 24
	last := &pb.Answer{Id: EncodeID(id)}
	parts, size := []*pb.Answer{last}, 0
	// The protocol allows one verdict an event, so the latest stands.
	latest := make(map[uint64]int, len(answer.Except))
	for i, result := range answer.Except {
		latest[result.Offset] = i
	}
	for i, result := range answer.Except {
		if latest[result.Offset] != i {
			continue
		}
		if size > MaxMessageSize/2 {
			last.More = true
			last, size = &pb.Answer{Id: last.Id}, 0
			parts = append(parts, last)
		}
		exception := &pb.Answer_Exception{Offset: result.Offset, Verdict: encodeVerdict(result.Verdict), Reason: Text(result.Reason)}
		last.Exceptions = append(last.Exceptions, exception)
		size += exceptionOverhead + len(exception.Reason)
	}
	last.Verdict, last.Reason = encodeVerdict(answer.Verdict), ErrorText(answer.Cause)
	if later, ok := errors.AsType[*sdk.RetryAfter](answer.Cause); ok {
		last.RetryAfterMs = uint64(max(later.Delay.Milliseconds(), 0))
	}
	return parts
}

// AnswerDecoder puts answers together from their messages, in bounded memory.
type AnswerDecoder struct {
	id      delivery.ID
	except  []delivery.Result
	reasons int // the bytes of reasons that except holds
	midway  bool
}

// Add takes the next message, for a delivery of the given number of events, and reports whether it
// completes the answer.
func (d *AnswerDecoder) Add(part *pb.Answer, events int) (answer delivery.Answer, done bool, err error) {
	id := DecodeID(part.GetId())
	if d.midway && id != d.id {
		return answer, false, Violation("the answer to delivery %d broke off", d.id.Serial)
	}
	if len(d.except)+len(part.GetExceptions()) > events {
		return answer, false, Violation("an answer has more exceptions than its delivery's %d events", events)
	}
	for _, exception := range part.GetExceptions() {
		verdict, err := decodeVerdict(exception.GetVerdict())
		if err != nil {
			return answer, false, err
		}
		d.except = append(d.except, delivery.Result{Offset: exception.GetOffset(), Verdict: verdict, Reason: d.keep(exception.GetReason())})
	}
	d.id, d.midway = id, part.GetMore()
	if d.midway {
		return answer, false, nil
	}
	answer.Except = d.except
	*d = AnswerDecoder{}
	if answer.Verdict, err = decodeVerdict(part.GetVerdict()); err != nil {
		return answer, false, err
	}
	answer.Cause = cause(answer.Verdict, part)
	return answer, true, nil
}

func (d *AnswerDecoder) keep(reason string) string {
	const maxReasons = 256 << 10
	reason = Text(reason)
	if n := len(d.except); n > 0 && d.except[n-1].Reason == reason {
		return d.except[n-1].Reason
	}
	d.reasons += len(reason)
	if d.reasons > maxReasons {
		return "the plugin's reasons for this delivery were too long to keep"
	}
	return reason
}

// cause returns the error that an in-process output would have returned.
func cause(verdict delivery.Verdict, last *pb.Answer) error {
	const longestWaitMs = uint64(time.Hour / time.Millisecond)
	if verdict == delivery.Accepted {
		return nil
	}
	err := errors.New("the plugin gave no reason")
	if last.GetReason() != "" {
		err = errors.New(Text(last.GetReason()))
	}
	switch wait := min(last.GetRetryAfterMs(), longestWaitMs); {
	case verdict == delivery.Rejected:
		return delivery.Permanent(err)
	case wait > 0:
		return &sdk.RetryAfter{Err: err, Delay: time.Duration(wait) * time.Millisecond}
	}
	return err
}
