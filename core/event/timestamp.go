package event

import (
	"encoding/binary"
	"time"
)

// Received returns when the event came in.
func (e *Event) Received() time.Time {
	return time.Unix(0, int64(binary.LittleEndian.Uint64(e.context))).UTC()
}

// Time returns "@timestamp", or the time of receipt if that is missing or [ParseTime] cannot read it.
func (e *Event) Time() time.Time {
	if e.stamped() {
		if t, ok := ParseTime(e.field(timestampKey)); ok {
			return t
		}
	}
	return e.Received()
}

// Timestamp returns t as the text that "@timestamp" holds, appended to scratch: UTC, with
// milliseconds, or more digits if t has them.
func Timestamp(scratch []byte, t time.Time) Value { return TextBytes(appendTimestamp(scratch[:0], t)) }

func appendTimestamp(dst []byte, t time.Time) []byte {
	t = t.UTC()
	digits, fraction := 9, t.Nanosecond()
	for digits > 3 && fraction%1000 == 0 {
		digits -= 3
		fraction /= 1000
	}
	// This layout alone is written without being interpreted, in a third of the time.
	dst = t.AppendFormat(dst, time.RFC3339)
	dst[len(dst)-1] = '.'
	return append(appendPadded(dst, fraction, digits), 'Z')
}

// stamped reports whether the event has a "@timestamp" of its own, and not just its time of receipt.
func (e *Event) stamped() bool { return e.header&flagStamped != 0 }

// stampSize is the memory that [Event.stamp] takes.
const stampSize = memberSize + len(timestampKey) + len(`"2006-01-02T15:04:05.000Z"`)

// stamp makes the time of receipt a field like any other.
func (e *Event) stamp() {
	if !e.stamped() {
		e.put(Path{}, timestampKey, TextBytes(e.group.formatTime(e.context)))
	}
}
