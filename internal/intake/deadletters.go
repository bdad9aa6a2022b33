package intake

import (
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// DeadLetterSource is the engine's sink, for the input that reads a pipeline's dead letters.
type DeadLetterSource interface {
	// TakeDeadLetters visits those that the named pipeline holds now, until visit fails. From time to time
	// it calls handOver, which must emit those visited so far. They are deleted once they are safe.
	TakeDeadLetters(pipeline string, visit func(DeadLetter) error, handOver func(safe func(error))) error
}

// DeadLetter is an event that an output refused for good.
type DeadLetter struct {
	// Output is its name. Type is empty if the config no longer has that output.
	Output, Type string
	Reason       string
	Time         time.Time
	// Event is valid, and may be changed, during the visit.
	Event *event.Event
}
