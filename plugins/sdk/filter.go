package sdk

import (
	"context"

	"github.com/pipeline/pipeline/core/event"
)

// Filter changes events on their way to the log.
type Filter interface {
	// Filter works on events in place, in order: it sets and removes their fields, drops them, and
	// adds others with Clone or Insert. It is called concurrently, and must keep neither the events
	// nor their values.
	//
	// An event that cannot be handled is tagged, not an error. An error means that the filter cannot
	// work just now and has changed nothing: it gets the same events again after a backoff.
	Filter(ctx context.Context, events []*event.Event) error
}
