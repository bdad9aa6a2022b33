package compat

import (
	"iter"

	"github.com/pipeline/pipeline/core/event"
)

// Fields yields names and values from an event. Each value is valid until the next is yielded. It is
// called concurrently.
type Fields func(e *event.Event) iter.Seq2[[]byte, []byte]

// Loki has the loki output take labels from whatever fields each event has.
//
// Settings take it with SetLoki.
type Loki struct {
	Labels Fields
	// Metadata, if set, gives the entry's structured metadata.
	Metadata Fields
}
