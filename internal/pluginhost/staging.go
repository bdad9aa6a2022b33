package pluginhost

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/pluginwire"
)

// receiveBatch completes, in room, a batch of the given size whose first piece has come, and checks it.
func receiveBatch(stream pluginwire.Receiver, scratch pluginwire.Carrier, first, room []byte, size uint64) (event.Span, error) {
	records, err := pluginwire.ReceiveRest(stream, scratch, append(room[:0], first...), size)
	if err != nil {
		return event.Span{}, err
	}
	span, err := event.Unpack(records)
	if err != nil {
		return span, pluginwire.Violation("%w", err)
	}
	return span, nil
}
