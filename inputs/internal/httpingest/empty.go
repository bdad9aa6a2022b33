package httpingest

import "github.com/pipeline/pipeline/core/event"

// EmitEmpty takes a request that was decoded and had no body, as one event with an empty message.
func (r *Request) EmitEmpty() error {
	return r.requireWhole(event.RecordOverhead, func() error {
		if batch := r.Room(0); batch != nil {
			batch.AppendLine(nil, 0)
		}
		return r.err
	})
}
