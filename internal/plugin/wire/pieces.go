package wire

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/core/event"
)

// ErrViolation marks an error as the other end's breach of the protocol.
var ErrViolation = errors.New("a violation of the plugin protocol")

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
		if records, err = ReceivePiece(stream, message, records, size-uint64(len(records))); err != nil {
			return span, err
		}
	}
	if uint64(len(records)) > size {
		return span, Violation("a batch announced as %d bytes has at least %d", size, len(records))
	}
	return Unpack(records)
}

// ReceivePiece appends the next piece of a batch, of which so many bytes are missing, to dst.
func ReceivePiece(stream Receiver, message Carrier, dst []byte, missing uint64) ([]byte, error) {
	records, err := Receive(stream, message, dst)
	switch size := uint64(len(records) - len(dst)); {
	case err != nil:
		return nil, err
	case size == 0 || proto.Size(message) > len(message.ProtoReflect().GetUnknown()):
		return nil, Violation("a batch broke off with %d bytes missing", missing)
	case size > missing:
		return nil, Violation("a batch has at least %d bytes more than were announced", size-missing)
	}
	return records, nil
}

// Unpack is event.Unpack, whose error is the other end's breach.
func Unpack(records []byte) (event.Span, error) {
	span, err := event.Unpack(records)
	if err != nil {
		return span, Violation("%w", err)
	}
	return span, nil
}
