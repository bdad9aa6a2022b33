// Package lines cuts a file's bytes into events, and says exactly how far it has come.
//
// It keeps nothing between calls. What is unfinished stays in the file, behind the [Cursor], and is read
// again when more has been written. So an idle file takes no buffer, and a restart splits no event.
//
// A record is a line of the file. In a container's log it belongs to a stream, and may be only a part of
// a line. An event starts at the first record that no event has taken, and takes the later records of its
// stream that belong with it. Events therefore come in the order of their first records.
package lines

import (
	"encoding/binary"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
)

// Container is the format that a container runtime has put around each line.
type Container string

// The formats.
const (
	Plain  Container = "plain"
	CRI    Container = "cri"
	Docker Container = "docker"
)

// Stream is where a container wrote a line.
type Stream uint8

// The streams.
const (
	NoStream Stream = iota // the lines of a plain file, and those that are not in the container's format
	Stdout
	Stderr
	streams
)

// Cursor is how far a file has been cut into events. It is part of a saved position.
type Cursor struct {
	// Offset is the first byte that no event has taken.
	Offset int64
	// Taken is, for each stream, where its last event ends. That is past Offset if the event had another
	// stream's records in its middle.
	Taken [streams]int64
	// Skipping says that a stream is in the rest of a line that was too long.
	Skipping [streams]bool
}

// Window is the part of a file that starts at a cursor.
type Window struct {
	Data []byte
	// Scratch is where events are put together. It should have the capacity of Data.
	Scratch []byte
	// Order is nil unless the file is in UTF-16.
	Order binary.ByteOrder
	// Full says that no window is larger, so the first event must end within this one.
	Full bool
	// Final says that the file ends with Data, and will not grow.
	Final bool
	// Silent is an offset. An event that ends by there has waited long enough for more of it.
	Silent int64
}

// Event is the text of an event, and what is known of it. It is valid until the next is cut.
type Event struct {
	Text   []byte
	Stream Stream
	// Time is when the container wrote the first line, in RFC 3339.
	Time   []byte
	Faults event.Fault
	// Tag and LimitTag are tags beside those of the faults, or empty.
	Tag, LimitTag string
	// Shortened says that a part of the line was dropped.
	Shortened bool
}

// Format is how files are cut.
type Format struct {
	codec     *codec.Format
	container Container
	limit     int
	delimiter []byte
	verbatim  bool // carriage returns and empty lines are kept
	keepMark  bool
	rule      *codec.Multiline // nil unless lines are joined
	joinedTag string
}

// NewFormat returns the format of files whose lines are in a container's format, and then in a codec's.
func NewFormat(c *codec.Format, container Container) *Format {
	f := &Format{codec: c, container: container, limit: c.MaxEventSize(), delimiter: []byte("\n")}
	f.rule, f.joinedTag = c.Joining()
	if v := c.Verbatim(); v != nil {
		f.verbatim = true
		f.keepMark = v.KeepMark
		if v.Delimiter != "" {
			f.delimiter = []byte(v.Delimiter)
		}
	}
	return f
}

// LargestWindow returns the size of a [Window] that is Full. It holds an event of max_event_size, with what
// a container's format or UTF-16 adds.
func (f *Format) LargestWindow(order binary.ByteOrder) int {
	const slack = 16 << 10
	if order != nil {
		return 2*f.limit + slack
	}
	if f.container != Plain {
		return f.limit + f.limit/2 + slack
	}
	return f.limit + f.limit/8 + slack
}

// Direct reports whether every line of a file is an event as it stands, so that Window.Scratch is not used.
func (f *Format) Direct(order binary.ByteOrder) bool {
	return f.container == Plain && f.rule == nil && len(f.delimiter) == 1 && !f.codec.Converts(order)
}

// Delimiter returns the bytes that end a line of a file.
func (f *Format) Delimiter(order binary.ByteOrder) []byte { return encode(f.delimiter, order) }

func (s Stream) String() string { return [streams]string{Stdout: "stdout", Stderr: "stderr"}[s] }
