package event

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// Span is a read-only run of packed events, such as a batch or a part of one. It owns no memory.
type Span struct {
	// Records are well-formed records. Use [Unpack] on bytes that cannot be trusted to be.
	Records []byte
	// Context is the body of the context record in force before Records, if they need one.
	Context []byte
	// First is the offset of the first event, unless a record says otherwise.
	First uint64
	// Count is the number of events.
	Count int
	// Time is when the writer received the entry that the events belong to, in Unix nanoseconds.
	// It is set in deliveries.
	Time int64
}

// Cut splits the span after at most maxEvents events and maxBytes bytes of records, without
// copying. The head has at least one event if the span does, whatever its size.
func (s Span) Cut(maxEvents, maxBytes int) (head, rest Span) {
	if s.Count <= maxEvents && len(s.Records) <= maxBytes {
		return s, Span{}
	}
	head, rest = s, s
	context, offset := s.Context, s.First
	head.Count = 0
	for data := s.Records; len(data) > 0; {
		var header byte
		var body []byte
		header, body, data = cutRecord(data)
		switch header & recordKind {
		case recordContext:
			context = body
			continue
		case recordOffset:
			offset = binary.LittleEndian.Uint64(body)
			continue
		}
		if head.Count > 0 && (head.Count >= maxEvents || len(s.Records)-len(data) > maxBytes) {
			break
		}
		head.Count++
		offset++
		rest.Records, rest.Context, rest.First = data, context, offset
	}
	head.Records = s.Records[:len(s.Records)-len(rest.Records)]
	rest.Count -= head.Count
	return head, rest
}

// PackedSize returns the number of bytes that [Span.AppendPacked] appends.
func (s Span) PackedSize() int {
	size := RecordOverhead + offsetSize + len(s.Records)
	if s.Context != nil {
		size += RecordOverhead + len(s.Context)
	}
	return size
}

// AppendPacked appends the span as records that stand alone and keep its offsets. Several spans
// appended to one slice make one valid batch.
func (s Span) AppendPacked(dst []byte) []byte {
	return append(s.AppendPreamble(dst), s.Records...)
}

// AppendPreamble appends what [Span.AppendPacked] puts before Records, for callers that send those
// without a copy.
func (s Span) AppendPreamble(dst []byte) []byte {
	dst = appendOffsetRecord(dst, s.First)
	if s.Context != nil {
		dst = append(appendHeader(dst, len(s.Context), recordContext), s.Context...)
	}
	return dst
}

// Unpack checks packed bytes from another process and returns them as a span, without copying.
func Unpack(data []byte) (Span, error) {
	span := Span{Records: data}
	hasContext := false
	for rest := data; len(rest) > 0; {
		at := len(data) - len(rest)
		if len(rest) < RecordOverhead || int64(binary.LittleEndian.Uint32(rest)) > int64(len(rest)-RecordOverhead) {
			return Span{}, fmt.Errorf("packed batch: the record at byte %d is cut short", at)
		}
		var header byte
		var body []byte
		header, body, rest = cutRecord(rest)
		if err := checkRecord(header, body); err != nil {
			return Span{}, fmt.Errorf("packed batch: the record at byte %d %w", at, err)
		}
		switch {
		case header == recordContext:
			hasContext = true
		case header == recordOffset:
		case !hasContext:
			return Span{}, fmt.Errorf("packed batch: the event at byte %d has no context before it", at)
		default:
			span.Count++
		}
	}
	return span, nil
}

func checkRecord(header byte, body []byte) error {
	switch {
	case header&^byte(anyFault) == recordLine, header == recordText:
	case header&^flagStamped == recordObject:
		if !isObjectLine(body) {
			return errors.New("is not a JSON object on one line")
		}
	case header == recordContext:
		if len(body) < timeSize || len(body) > timeSize && !isObjectLine(body[timeSize:]) {
			return errors.New("is not a time followed by a JSON object on one line")
		}
	case header == recordOffset:
		if len(body) != offsetSize {
			return errors.New("is not an offset of 8 bytes")
		}
	default:
		return fmt.Errorf("has the unknown kind and flags %#x", header)
	}
	return nil
}

func isObjectLine(text []byte) bool {
	// Twice the depth that we parse, since a filter can put a deep value under a deep path.
	s := scanner{data: text}
	return s.at(0) == '{' && s.value(0, -maxDepth) == len(text) && (!s.spaced || !bytes.ContainsAny(text, "\r\n"))
}

// CutEvents is for reading well-formed records a part at a time. It returns the whole events that
// data starts with, and the context record that they leave in force, if they have one. If there is
// no whole event, need is a length that data must reach before there can be.
func CutEvents(data []byte) (span Span, context []byte, need int) {
	var latest []byte
	for at := 0; ; at = need {
		need = at + RecordOverhead
		if need <= len(data) {
			need += int(binary.LittleEndian.Uint32(data[at:]))
		}
		if need > len(data) {
			return span, context, need
		}
		switch header, body, _ := cutRecord(data[at:]); header & recordKind {
		case recordContext:
			latest = body
		case recordOffset:
		default:
			span.Records, context = data[:need], latest
			span.Count++
		}
	}
}
