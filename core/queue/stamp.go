package queue

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// This file alone decides what a writer's last stamp is, and what repeats it.

// Repeats reports whether the entry with this stamp has been seen before, as when an upstream writer sends
// it again after a lost acknowledgement. last is the stamp of that writer's latest entry, or zero if there
// is none. The caller of [Log.Append] must leave such entries out.
//
// A frontier neither repeats nor is repeated: the entries that it covers may be yet to come.
func Repeats(stamp, last event.Stamp) bool {
	return Continues(stamp, last) && !stamp.Frontier && stamp.Sequence <= last.Sequence
}

// Continues reports whether two stamps number their entries in one series, so that their sequences can be
// compared: they have the same writer and epoch, and last is not a frontier.
func Continues(stamp, last event.Stamp) bool {
	return stamp.Writer == last.Writer && stamp.Epoch == last.Epoch && !last.Frontier
}

// lastStamp returns the last stamp of a writer that was at last and has now been seen at s. A frontier
// moves only the time of an epoch that has entries, and not while any that it covers is yet to come.
func lastStamp(last, s event.Stamp) event.Stamp {
	if !Continues(s, last) || !s.Frontier && s.Sequence >= last.Sequence {
		return s
	}
	if s.Sequence <= last.Sequence {
		last.Time = max(last.Time, s.Time)
	}
	return last
}

// newerStamp chooses between what two files say of a writer. Epochs have no order, but times never fall.
func newerStamp(a, b event.Stamp) event.Stamp {
	switch {
	case Continues(b, a):
		return lastStamp(a, b)
	case a.Frontier && !b.Frontier, a.Time <= b.Time:
		return b
	}
	return a
}

// stampsIn returns the last stamp of each writer in a WAL.
func stampsIn(from *wal.Log) []event.Stamp {
	var stamps []event.Stamp
	for _, w := range from.Writers() {
		last := w.Last
		if last == (event.Stamp{Writer: last.Writer}) { // it has no whole entry that another could repeat
			last = w.Frontier
			last.Writer = w.Last.Writer
			last.Frontier = true
		}
		last.Time = max(last.Time, w.SafeTime)
		stamps = append(stamps, last)
	}
	return stamps
}
