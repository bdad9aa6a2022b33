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

// Sender is the sending half of a gRPC stream that uses [Codec], which copies what it is given.
type Sender interface{ SendMsg(message any) error }

// SendBatch sends the concatenation of parts in pieces of at most pieceSize bytes. The first goes in
// message, which holds the announcement, and whose `records` field is given.
//
// It leaves a broken stream to the receiving half, which alone is told why.
func SendBatch(stream Sender, message Carrier, records *[]byte, pieceSize int, parts ...[]byte) {
	_ = cutPieces(pieceSize, func(piece []byte) error {
		defer proto.Reset(message)
		*records = piece
		return stream.SendMsg(message)
	}, parts...)
}

// cutPieces sends at least one piece. Small parts are gathered, so that they cost no message each.
func cutPieces(size int, send func(piece []byte) error, parts ...[]byte) error {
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
