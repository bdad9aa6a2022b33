package wire

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
)

// ReceiveReply reads the message that begins a filter's reply, which may announce up to limit bytes,
// and returns the first of those bytes too.
func ReceiveReply(stream Receiver, limit uint64) (reply *pb.FilterResponse_Reply, first []byte, err error) {
	var response pb.FilterResponse
	if first, err = Receive(stream, &response, nil); err != nil {
		return nil, nil, err
	}
	reply = response.GetReply()
	if reply.GetSize() > limit {
		return nil, nil, Violation("a reply of %d bytes exceeds the max_reply_size of %d: raise memory.limit, or have the plugin add less", reply.GetSize(), limit)
	}
	return reply, first, nil
}

// CheckReply checks a filter's reply, and its events, against a request of so many events.
func CheckReply(reply *pb.FilterResponse_Reply, events event.Span, asked int) error {
	counts := reply.GetCounts()
	if len(counts) == 0 || len(counts) > asked {
		return Violation("a reply has %d counts for %d events", len(counts), asked)
	}
	if uint64(reply.GetPanics()) > uint64(len(counts)) {
		return Violation("a reply has %d panics for %d events", reply.GetPanics(), len(counts))
	}
	previous := int64(-1)
	for _, position := range reply.GetTooLarge() {
		if int64(position) <= previous || int64(position) >= int64(len(counts)) || counts[position] != 0 {
			return Violation("a reply's too_large has the position %d, which is out of order or has no count of 0", position)
		}
		previous = int64(position)
	}
	var promised, found uint64
	for _, count := range counts {
		promised += uint64(count)
	}
	for range event.Events(events) {
		found++
	}
	if found != promised || found != uint64(events.Count) {
		return Violation("a reply counts %d events, but holds %d in %d records", promised, found, events.Count)
	}
	return nil
}

// CheckEmission checks the reply to an Emit, and its events.
func CheckEmission(reply *pb.FilterResponse_Reply, events event.Span) error {
	switch {
	case len(reply.GetCounts()) > 0:
		return Violation("the reply to an Emit has counts")
	case reply.GetMore() && events.Count == 0:
		return Violation("the reply to an Emit says that there is more, but holds no event")
	}
	return nil
}
