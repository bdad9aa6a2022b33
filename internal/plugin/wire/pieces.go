package wire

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

// Sender is the sending half of a gRPC stream that uses [Codec], which copies what it is given.
type Sender interface{ SendMsg(message any) error }

// SendBatch sends the concatenation of parts in pieces of pieceSize bytes, and at least one. The
// first goes in announcement, a message without records; an empty one announces nothing.
//
// It leaves a broken stream to the receiving half, which alone is told why.
func SendBatch(stream Sender, announcement Carrier, pieceSize int, parts ...[]byte) {
	piece := gathering{message: announcement}
	for _, part := range parts {
		for len(part) > 0 {
			if piece.size == pieceSize {
				if stream.SendMsg(&piece) != nil {
					return
				}
				piece = gathering{parts: piece.parts[:0]}
			}
			n := min(len(part), pieceSize-piece.size)
			piece.parts, piece.size, part = append(piece.parts, part[:n]), piece.size+n, part[n:]
		}
	}
	_ = stream.SendMsg(&piece)
}

// ReceiveBatch appends the remaining pieces of a batch to its first, until it has size bytes, and
// checks it. message is scratch of the stream's type. Only a piece that overruns the batch can make
// records grow past size, and that is an error.
func ReceiveBatch(stream Receiver, message Carrier, records []byte, size uint64) (span event.Span, err error) {
	for uint64(len(records)) < size {
		before := len(records)
		if records, err = Receive(stream, message, records); err != nil {
			return span, err
		}
		if len(records) == before || proto.Size(message) > len(message.ProtoReflect().GetUnknown()) {
			return span, Violation("a batch of %d bytes broke off after %d", size, before)
		}
	}
	if uint64(len(records)) > size {
		return span, Violation("a batch announced as %d bytes has at least %d", size, len(records))
	}
	if span, err = event.Unpack(records); err != nil {
		return span, Violation("%w", err)
	}
	return span, nil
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
