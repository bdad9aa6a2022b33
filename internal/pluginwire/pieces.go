package pluginwire

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/core/event"
)

// ErrViolation marks an error as the other end's breach of the protocol.
var ErrViolation = errors.New("a breach of the plugin protocol")

// Violation returns an [ErrViolation], explained as by fmt.Errorf.
func Violation(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrViolation, fmt.Errorf(format, args...))
}

// SendPieces sends the concatenation of parts in pieces of at most size bytes, and at least one.
// send must not keep its piece. Small parts are gathered, so that they cost no message each.
func SendPieces(size int, send func(piece []byte) error, parts ...[]byte) error {
	const worthAMessage = 8 << 10
	var gathered []byte
	sent := false
	flush := func() error {
		piece := gathered
		gathered, sent = gathered[:0], true
		return send(piece)
	}
	for i, part := range parts {
		for len(part) > 0 {
			n := min(len(part), size)
			direct := n >= min(worthAMessage, size) || i == len(parts)-1 && len(gathered) == 0
			if len(gathered) > 0 && (direct || len(gathered)+n > size) {
				if err := flush(); err != nil {
					return err
				}
			}
			if !direct {
				gathered = append(gathered, part[:n]...)
			} else if err := send(part[:n]); err != nil {
				return err
			}
			part, sent = part[n:], sent || direct
		}
	}
	if len(gathered) > 0 || !sent {
		return flush()
	}
	return nil
}

// ReceiveRest appends the remaining pieces of a batch to its first, until it has size bytes.
// message is scratch of the stream's type. Only a piece that overruns the batch can make records
// grow past size, and that is an error.
func ReceiveRest(stream Receiver, message Carrier, records []byte, size uint64) ([]byte, error) {
	for uint64(len(records)) < size {
		before := len(records)
		var err error
		if records, err = Receive(stream, message, records); err != nil {
			return nil, err
		}
		if len(records) == before || proto.Size(message) > len(message.ProtoReflect().GetUnknown()) {
			return nil, Violation("a batch of %d bytes broke off after %d", size, before)
		}
	}
	if uint64(len(records)) > size {
		return nil, Violation("a batch announced as %d bytes has at least %d", size, len(records))
	}
	return records, nil
}

// CheckCounts checks that a filter's reply has as many events as its counts say.
func CheckCounts(reply event.Span, counts []uint32) error {
	var promised, found uint64
	for _, count := range counts {
		promised += uint64(count)
	}
	for range event.Events(reply) {
		found++
	}
	if found != promised || found != uint64(reply.Count) {
		return Violation("a reply counts %d events, but holds %d in %d records", promised, found, reply.Count)
	}
	return nil
}
