// Package compat is what a Logstash config asks of the built-in inputs and outputs beyond their TOML
// keys. The Logstash front end hands these values to a component's settings, through the Set method that
// each type names. A TOML config never has them.
package compat

import (
	"io"

	"github.com/pipeline/pipeline/core/event"
)

// Framing has an input pass on each frame as a line, just as it was sent: a carriage return stays, and
// an empty frame is an event. The front end decodes the lines later, on the workers.
//
// Settings take it with SetFraming.
type Framing struct {
	// Delimiter ends a frame. Without one, a whole datagram, record or body is a frame.
	Delimiter string
	// KeepDelimiter leaves the delimiter at the end of its frame.
	KeepDelimiter bool
	// KeepMark leaves a UTF-8 byte order mark at the start of its frame.
	KeepMark bool
	// JSON says that frames hold JSON, so that a very large one may be cut between its values.
	JSON bool
	// Match stands in for the multiline codec's pattern. It is called concurrently.
	Match func(line []byte) bool
	// MultilineTag is the tag of joined lines, if they get one.
	MultilineTag string
}

// Encoding changes how an output writes an event.
//
// Settings take it with SetEncoding.
type Encoding struct {
	// Write, if set, stands in for the codec. The writer keeps its first error. It is called concurrently.
	Write func(w io.Writer, e *event.Event)
	// Suffix follows each event, also where that is a message of its own.
	Suffix string
	// NoNewline leaves out the newline that follows each event in a stream or a file.
	NoNewline bool
}

// Endpoint has the http input take every request, whatever its method, and record it in "@metadata":
//
//	"request": {"method", "target", "protocol", "host", "type", "headers": {lower-case name: value}}
//
// "type" is the media type. Beside "request", "split" is true if a large body was cut between its JSON
// values. A request without a body is one empty line.
//
// Settings take it with SetEndpoint, beside a [Framing].
type Endpoint struct {
	// Status is that of success.
	Status int
	// Framings are for the bodies of some media types.
	Framings map[string]Framing
}
