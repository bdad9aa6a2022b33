package queue

import (
	"cmp"
	"strings"

	"github.com/pipeline/pipeline/core/delivery"
)

// maxReason bounds the text kept of a destination's explanation.
const maxReason = 1024

const reasonNotKept = "rejected by the output; the queue had no memory left for the reason"

// verdicts is the events of a delivery, divided by an answer.
type verdicts struct {
	accepted   int
	retries    intervalList
	cause      string // of the first retry
	rejections []rejection
}

// generalResult returns an answer's verdict on the events that it does not name.
func generalResult(answer delivery.Answer) delivery.Result {
	general := delivery.Result{Verdict: answer.Verdict}
	if answer.Cause != nil {
		general.Reason = answer.Cause.Error()
	}
	return general
}

func uniformVerdicts(offsets intervalList, answer delivery.Answer) verdicts {
	switch general := generalResult(answer); general.Verdict {
	case delivery.Accepted:
		return verdicts{accepted: offsets.count()}
	case delivery.Rejected:
		return verdicts{rejections: []rejection{{offsets: offsets, reason: shorten(general.Reason), last: true}}}
	default:
		return verdicts{retries: offsets, cause: general.Reason}
	}
}

// mixedVerdicts divides events one by one. Once the reasons of the rejected ones take reasonRoom
// bytes, the rest share one.
func mixedVerdicts(offsets intervalList, answer delivery.Answer, reasonRoom int) verdicts {
	general := generalResult(answer)
	except := make(map[uint64]delivery.Result, len(answer.Except))
	for _, result := range answer.Except {
		except[result.Offset] = result
	}
	var v verdicts
	var retries intervalBuilder
	rejected := rejectionBuilder{room: reasonRoom}
	for r := range offsets.all() {
		for offset := r.first; offset < r.end; offset++ {
			result, named := except[offset]
			if !named {
				result = general
			}
			switch result.Verdict {
			case delivery.Accepted:
				v.accepted++
			case delivery.Rejected:
				rejected.add(offset, result.Reason)
			default:
				retries.addOne(offset)
				v.cause = cmp.Or(v.cause, result.Reason)
			}
		}
	}
	v.retries = retries.finish()
	v.rejections = rejected.finish()
	return v
}

// rejectionBuilder groups consecutive rejected events that have the same reason.
type rejectionBuilder struct {
	room       int // bytes
	rejections []rejection
	offsets    intervalBuilder
	reason     string // of offsets
}

func (b *rejectionBuilder) add(offset uint64, reason string) {
	if reason != b.reason && b.room <= 0 {
		reason = reasonNotKept
	}
	if reason != b.reason {
		b.flush()
		b.reason = reason
	}
	b.offsets.addOne(offset)
}

func (b *rejectionBuilder) flush() {
	offsets := b.offsets.finish()
	if len(offsets) == 0 {
		return
	}
	reason := shorten(b.reason)
	b.rejections = append(b.rejections, rejection{offsets: offsets, reason: reason})
	b.offsets = intervalBuilder{}
	b.room -= rejectionCost + cap(offsets) + len(reason)
}

func (b *rejectionBuilder) finish() []rejection {
	b.flush()
	if n := len(b.rejections); n > 0 {
		b.rejections[n-1].last = true
	}
	return b.rejections
}

func shorten(reason string) string {
	if len(reason) <= maxReason {
		return reason
	}
	return strings.ToValidUTF8(reason[:maxReason], "") + "…"
}
