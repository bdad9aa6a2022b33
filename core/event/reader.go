package event

import (
	"encoding/binary"
	"iter"
	"sync"
)

// Reader reads the events of a span in order, decoding JSON text as it goes. A copy of a Reader
// remembers its position.
type Reader struct {
	records  []byte
	context  []byte
	offset   uint64
	elements []byte // what is left of a valid top-level array, from its next element
	objects  []byte // what is left of a text that has objects back to back
}

// Reader returns a reader at the span's first event.
func (s Span) Reader() Reader {
	return Reader{records: s.Records, context: s.Context, offset: s.First}
}

// Next returns the next event, which lives in g until that is reset, or nil at the end.
func (r *Reader) Next(g *Group) *Event {
	for {
		if len(r.elements) > 0 {
			return r.nextElement(g)
		}
		if len(r.objects) > 0 {
			if e := r.decodeText(g, r.cutObject()); e != nil {
				return e
			}
			continue
		}
		if len(r.records) == 0 {
			return nil
		}
		header, body, rest := cutRecord(r.records)
		r.records = rest
		readAhead(rest, len(body))
		switch header & recordKind {
		case recordContext:
			r.context = body
		case recordOffset:
			r.offset = binary.LittleEndian.Uint64(body)
		case recordText:
			e := r.decodeText(g, body)
			if e == nil {
				continue
			}
			if e.isLine() {
				return r.firstObject(e)
			}
			return e
		default:
			return r.newEvent(g, header, body)
		}
	}
}

// readAhead prefetches as many bytes as were just read, some way ahead. Records that have waited in
// a queue are in no cache, and each header's address comes from the one before, which the processor
// cannot foresee.
func readAhead(records []byte, read int) {
	const distance = 2048
	if len(records) > distance {
		prefetch(records[distance:min(len(records), distance+min(read, distance))])
	}
}

// AppendLines appends the message of each next event and a newline, for as long as those are plain
// lines, or objects that start with their message, and fit in dst's capacity. It is [Reader.Next] and
// [Event.Message] without their cost.
func (r *Reader) AppendLines(dst []byte) []byte {
	if r.inText() {
		return dst
	}
	records, lines := r.records, uint64(0)
	for len(records) > 0 && records[4]&recordKind <= recordObject {
		header, body, rest := cutRecord(records)
		if len(body) >= cap(dst)-len(dst) {
			break
		}
		readAhead(rest, len(body))
		if header&recordKind == recordLine {
			dst = append(dst, body...)
		} else if longer, found := appendLeadingMessage(dst, body); found {
			dst = longer
		} else {
			break
		}
		dst, records = append(dst, '\n'), rest
		lines++
	}
	r.records, r.offset = records, r.offset+lines
	return dst
}

// AppendObjects is [Reader.AppendLines] for [Event.AppendJSON], and events that are objects.
func (r *Reader) AppendObjects(dst []byte, g *Group) []byte {
	const opening = `{"@timestamp":"2006-01-02T15:04:05.000Z",`
	for !r.inText() && len(r.records) > 0 && r.records[4]&recordKind == recordObject {
		header, object, rest := cutRecord(r.records)
		if len(opening)+len(object) >= cap(dst)-len(dst) || object[1] != '"' || !validUTF8(object) {
			break
		}
		readAhead(rest, len(object))
		if header&flagStamped == 0 {
			dst = append(append(append(dst, `{"@timestamp":"`...), g.formatTime(r.context)...), '"', ',')
			object = object[1:]
		}
		dst, r.records = append(append(dst, object...), '\n'), rest
		r.offset++
	}
	return dst
}

// inText reports whether the last record has more events.
func (r *Reader) inText() bool { return len(r.elements) > 0 || len(r.objects) > 0 }

// decodeText returns the event that body holds, or nil if it is an array, whose elements come next.
func (r *Reader) decodeText(g *Group, body []byte) *Event {
	text := trimSpace(body)
	if len(text) > 0 && text[0] == '[' && ValueLength(text) == len(text) {
		r.elements = trimSpace(text[1 : len(text)-1])
		return nil
	}
	return r.newEvent(g, recordLine, body).decode(text)
}

// firstObject looks again at an event that is not valid JSON. If it is objects back to back, the
// event becomes the first of them, and the others come next.
func (r *Reader) firstObject(e *Event) *Event {
	var cutter ObjectCutter
	end := cutter.Cut(e.body)
	if end < 0 {
		return e
	}
	r.objects = e.body[end:]
	e.header = recordLine
	e.body = e.body[:end:end]
	return e.decode(trimSpace(e.body))
}

// cutObject takes the next of the objects, or all that is left if that is no object.
func (r *Reader) cutObject() []byte {
	cutter := ObjectCutter{several: true}
	end := cutter.Cut(r.objects)
	if end < 0 || len(trimSpace(r.objects[end:])) == 0 {
		end = len(r.objects)
	}
	object := r.objects[:end:end]
	r.objects = r.objects[end:]
	return object
}

func (r *Reader) newEvent(g *Group, header byte, body []byte) *Event {
	e := g.newEvent()
	e.header, e.body, e.context, e.offset = header, body, r.context, r.offset
	r.offset++
	return e
}

func (r *Reader) nextElement(g *Group) *Event {
	end := ValueLength(r.elements)
	text := r.elements[:end]
	r.elements = trimSpace(r.elements[end:])
	if len(r.elements) > 0 {
		r.elements = trimSpace(r.elements[1:])
	}
	return r.newEvent(g, recordLine, text).decode(text)
}

// decode turns a line into the object that text holds, or else tags it.
func (e *Event) decode(text []byte) *Event {
	t := &e.group.tree
	var tidy bool
	if len(text) > 0 && text[0] == '{' {
		e.root, tidy = t.parseSent(text)
		e.keys = t.openedKeys
	}
	e.undecodable = e.root == 0
	if e.undecodable {
		e.header |= byte(BadJSON)
		return e
	}
	e.header, e.body, e.changed = recordObject, text, !tidy
	if t.mayHaveReserved {
		e.checkReserved()
	}
	if !validUTF8(text) {
		e.Tag(charsetTag)
	}
	return e
}

// Undecodable reports whether the event was JSON text that its [Reader] could not decode. Unlike the
// tag that says so, this is not kept when the event is packed again.
func (e *Event) Undecodable() bool { return e.undecodable }

// checkReserved looks at the "@timestamp" and "@metadata" of an object that was just parsed.
func (e *Event) checkReserved() {
	t := &e.group.tree
	var timestamp int32
	for id, last := e.root+1, t.nodes[e.root].end; id <= last; id++ {
		if n := &t.nodes[id]; t.bytes[n.key] == '@' && n.state != removed {
			switch string(t.keyOf(n)) {
			case timestampKey:
				timestamp = id
			case metadataKey:
				e.liftMetadata(id)
			}
		}
	}
	if timestamp != 0 {
		e.checkTimestamp(timestamp)
	}
}

// checkTimestamp leaves a sender's "@timestamp" as RFC 3339 or as a number. One that is no time is
// kept as "_@timestamp", and the event gets its time of receipt, as it does for a null.
func (e *Event) checkTimestamp(id int32) {
	t := &e.group.tree
	n := &t.nodes[id]
	e.header |= flagStamped
	if t.bytes[n.start] == '"' && isRFC3339(t.bytes[n.start+1:n.end-1]) {
		return
	}
	sent := t.value(id)
	parsed, ok := ParseTime(sent)
	switch {
	case ok && sent.kind == Number:
	case ok:
		var text [32]byte
		e.set(Path{}, timestampKey, Timestamp(text[:0], parsed))
	case sent.kind == Null || e.set(Path{}, "_"+timestampKey, sent):
		t.nodes[id].state = removed
		e.header &^= flagStamped
		e.changed = true
		if sent.kind != Null {
			e.Tag("_timestampparsefailure")
		}
	}
}

var idleGroups = sync.Pool{New: func() any { return new(Group) }}

// Events yields the events of the spans in order. Each is valid until the next is yielded.
func Events(spans ...Span) iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		g := idleGroups.Get().(*Group)
		defer func() {
			g.Reset()
			idleGroups.Put(g)
		}()
		for _, span := range spans {
			r := span.Reader()
			for e := r.Next(g); e != nil; e = r.Next(g) {
				if !yield(e) {
					return
				}
				g.made = 0
				if len(g.tree.bytes)+len(g.tree.nodes) > 0 {
					g.tree.reset()
				}
			}
		}
	}
}
