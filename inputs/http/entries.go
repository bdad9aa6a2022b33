package http

import (
	"fmt"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/httpingest"
	"github.com/pipeline/pipeline/internal/transport/forwarding"
)

// takeEntries emits what a forward output sent, an entry at a time. A request that is sent again
// after a failure part-way does no harm, since the entries taken are then repeats.
func takeEntries(r *httpingest.Request, stamp event.Stamp, size int) error {
	var buffer [forwarding.HeadSize]byte
	for at := 0; at < size; {
		malformed := func(err error) error { return fmt.Errorf("the entry at byte %d is malformed: %w", at, err) }
		head := buffer[:min(len(buffer), size-at)]
		if err := r.ReadAt(head, at); err != nil {
			return err
		}
		received, length, err := forwarding.ParseHead(head, size-at)
		if err != nil {
			return malformed(err)
		}
		err = r.EmitPacked(at+len(head), length, func(batch *event.Batch, packed []byte) (event.Stamp, error) {
			sequence, err := forwarding.Fill(batch, packed)
			if err != nil {
				return event.Stamp{}, malformed(err)
			}
			stamp.Time = received
			stamp.Sequence = sequence
			return stamp, nil
		})
		if err != nil {
			return err
		}
		at += len(head) + length
	}
	return nil
}
