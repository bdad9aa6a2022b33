package wire

import (
	"bytes"
	"iter"

	"github.com/pipeline/pipeline/core/event"
)

// Labeler adds an input's name to the "@metadata" of its events. It works on context records, which
// many events share, and so costs nothing for each event.
type Labeler struct {
	member  []byte // "input":NAME
	context []byte
}

// NewLabeler returns the labeler for an input's name.
func NewLabeler(input string) *Labeler {
	return &Labeler{member: event.Text(input).AppendJSON([]byte(`"input":`))}
}

// Spans yields the parts of a whole batch that have one context each, labelled. They have no Count
// and no offsets, and each is valid until the next is yielded.
func (l *Labeler) Spans(batch event.Span) iter.Seq[event.Span] {
	return func(yield func(event.Span) bool) {
		var context []byte
		for records := batch.Records; len(records) > 0; {
			end := 0
			for end < len(records) {
				kind, length := ParseHeader(records[end:])
				if kind == RecordContext {
					break
				}
				end += event.RecordOverhead + length
			}
			if end == 0 {
				_, length := ParseHeader(records)
				end = event.RecordOverhead + length
				context = l.label(records[event.RecordOverhead:end])
			} else if !yield(event.Span{Context: context, Records: records[:end]}) {
				return
			}
			records = records[end:]
		}
	}
}

func (l *Labeler) label(context []byte) []byte {
	members := []byte("}")
	if metadata := context[TimeSize:]; len(metadata) > 0 {
		if hasInput(metadata) {
			return context
		}
		members = bytes.TrimSpace(metadata[1:])
	}
	if cap(l.context) > MaxMessageSize {
		l.context = nil // it is not charged, so one large context must not keep it large
	}
	l.context = append(l.context[:0], context[:TimeSize]...)
	l.context = append(append(l.context, '{'), l.member...)
	if members[0] != '}' {
		l.context = append(l.context, ',')
	}
	l.context = append(l.context, members...)
	return l.context
}

func hasInput(metadata []byte) bool {
	if bytes.HasPrefix(metadata, []byte(`{"input":`)) {
		return true
	}
	if !bytes.Contains(metadata, []byte(`"input"`)) {
		return false
	}
	for key := range event.ParseJSON(metadata).Members() {
		if string(key) == "input" {
			return true
		}
	}
	return false
}
