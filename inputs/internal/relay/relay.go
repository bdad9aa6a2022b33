// Package relay is for the inputs whose events come from another pipeline, with "@metadata" of their own.
package relay

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
)

// Labeler names a new input in events' "@metadata", and says where they were before:
//
//	{"input": NAME, "came_from": {"pipeline": FROM, "input": what "input" held}, and the other members}
type Labeler struct {
	opening       []byte // up to the end of the pipeline's name
	before, after []byte // of the last event
}

// NewLabeler returns a labeler for the named input, of events from the named pipeline.
func NewLabeler(input, from string) *Labeler {
	opening := event.Text(input).AppendJSON([]byte(`{"input":`))
	return &Labeler{opening: event.Text(from).AppendJSON(append(opening, `,"came_from":{"pipeline":`...))}
}

// Growth returns the most bytes that [Labeler.Label] adds to an event's "@metadata".
func (l *Labeler) Growth() int { return len(l.opening) + len(`,}}`) }

// Label changes an event.
func (l *Labeler) Label(e *event.Event) {
	if before := e.MetadataJSON(); l.after == nil || !bytes.Equal(before, l.before) {
		l.before = append(l.before[:0], before...)
		l.after = l.appendLabeled(l.after[:0], event.ParseJSON(l.before))
	}
	e.SetMetadataJSON(l.after)
}

func (l *Labeler) appendLabeled(dst []byte, metadata event.Value) []byte {
	dst = append(dst, l.opening...)
	for key, value := range metadata.Members() {
		if string(key) == "input" {
			dst = value.AppendJSON(append(dst, `,"input":`...))
		}
	}
	dst = append(dst, '}')
	for key, value := range metadata.Members() {
		if string(key) != "input" && string(key) != "came_from" {
			dst = event.TextBytes(key).AppendJSON(append(dst, ','))
			dst = value.AppendJSON(append(dst, ':'))
		}
	}
	return append(dst, '}')
}
