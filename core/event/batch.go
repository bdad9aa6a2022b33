package event

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
)

// Batch is many events being packed into one charged buffer.
//
// Appending never fails: a batch that runs out of room moves to a larger buffer, by overdraft.
// To stay within the memory limit, check [Batch.Fits] first and start another batch.
//
// A copy of a Batch remembers its state: assigning it back undoes appends that did not grow the batch.
type Batch struct {
	buffer *accounting.Buffer
	data   []byte
	count  int

	context, contextEnd int    // the bounds in data of the last context's body
	next                uint64 // the offset that a reader would give the next event
	raw                 bool   // it holds text to decode, or offsets

	defaultMetadata []byte
}

// NewBatch returns an empty batch that owns buffer. With a nil buffer it grows on the Go heap.
func NewBatch(buffer *accounting.Buffer) *Batch {
	b := &Batch{buffer: buffer}
	if buffer != nil {
		b.data = buffer.Bytes()[:0]
	}
	return b
}

// NewHeapBatch returns an empty batch with room for size bytes on the Go heap. It is for code that
// has no account: a plugin process, or a test.
func NewHeapBatch(size int) *Batch { return &Batch{data: make([]byte, 0, size)} }

// Len returns the number of events. JSON text counts as one until it is decoded.
func (b *Batch) Len() int { return b.count }

// Size returns the number of packed bytes.
func (b *Batch) Size() int { return len(b.data) }

// Fits reports whether an event of n bytes can be appended without growing.
func (b *Batch) Fits(n int) bool { return len(b.data)+RecordOverhead+n <= cap(b.data) }

// Buffer returns the buffer that holds the events, or nil if they are on the heap.
func (b *Batch) Buffer() *accounting.Buffer { return b.buffer }

// Span returns the events, valid until the batch is next changed.
func (b *Batch) Span() Span { return Span{Records: b.data, Count: b.count} }

// Plain reports whether the batch holds neither JSON text to decode nor offsets, and so may enter
// a log as it is.
func (b *Batch) Plain() bool { return !b.raw }

// Reset empties the batch and keeps its buffer.
func (b *Batch) Reset() {
	*b = Batch{buffer: b.buffer, data: b.data[:0], defaultMetadata: b.defaultMetadata}
}

// Free gives back the buffer. It does nothing on a nil batch.
func (b *Batch) Free() {
	if b != nil {
		b.buffer.Free()
		*b = Batch{}
	}
}

// SetContext gives the lines and JSON text that follow their time of receipt and "@metadata": a
// compact JSON object, or nil. Without it they are received at the first append, with the default
// metadata.
func (b *Batch) SetContext(received time.Time, metadata []byte) {
	b.reserve(RecordOverhead + timeSize + len(metadata))
	b.data = appendHeader(b.data, timeSize+len(metadata), recordContext)
	b.context = len(b.data)
	b.data = appendContext(b.data, received, metadata)
	b.contextEnd = len(b.data)
}

// SetDefaultMetadata gives the "@metadata" of lines and JSON text that are appended without a
// [Batch.SetContext]. The batch keeps the slice, also across a reset.
func (b *Batch) SetDefaultMetadata(metadata []byte) { b.defaultMetadata = metadata }

// AppendLine adds an event whose "message" is text, tagged with the given faults, if any.
func (b *Batch) AppendLine(text []byte, faults Fault) {
	b.appendEvent(recordLine|byte(faults&anyFault), text)
}

// AppendJSON adds the object that text holds, each of several that follow each other, or each element
// of an array. Anything else becomes a line tagged _jsonparsefailure. The text is decoded later, on
// the way through the filters.
func (b *Batch) AppendJSON(text []byte) {
	b.raw = true
	b.appendEvent(recordText, text)
}

// AppendObject is [Batch.AppendJSON] for an object that the caller has written itself, and spares it being
// decoded. It must be valid and compact, with strings as [Value.AppendJSON] spells them, no key twice in an
// object, and no "@metadata". stamped says that it has a "@timestamp", which must be in RFC 3339.
func (b *Batch) AppendObject(object []byte, stamped bool) {
	switch {
	case !validUTF8(object):
		b.AppendJSON(object) // which tags it
	case stamped:
		b.appendEvent(recordObject|flagStamped, object)
	default:
		b.appendEvent(recordObject, object)
	}
}

// Append adds a copy of an event, with its time of receipt and "@metadata".
func (b *Batch) Append(e *Event) {
	if e.tagDue {
		e = e.withDueTag()
	}
	if context := e.packedContext(); !bytes.Equal(context, b.data[b.context:b.contextEnd]) {
		b.appendRecord(recordContext, context)
		b.context, b.contextEnd = len(b.data)-len(context), len(b.data)
	}
	if !e.changed {
		b.appendEvent(e.header, e.body)
		return
	}
	// Small events are not measured beforehand: write in place, and fall back if append had to move.
	t := &e.group.tree
	if len(t.bytes) > large && !b.Fits(e.group.MaxPackedSize()) {
		b.reserve(RecordOverhead + t.jsonSize(e.root))
	}
	b.reserve(RecordOverhead)
	start := len(b.data)
	record := b.data[start:]
	record = t.appendObject(appendHeader(record, 0, e.packedHeader()), e.root)
	binary.LittleEndian.PutUint32(record, uint32(len(record)-RecordOverhead))
	if &record[0] == &b.data[:start+1][start] {
		b.data = b.data[:start+len(record)]
	} else {
		b.reserve(len(record))
		b.data = append(b.data, record...)
	}
	b.count++
	b.next++
}

// AppendNumbered is [Batch.Append], keeping the event's offset too.
func (b *Batch) AppendNumbered(e *Event) {
	if e.offset != b.next {
		b.reserve(RecordOverhead + offsetSize)
		b.data, b.next, b.raw = appendOffsetRecord(b.data, e.offset), e.offset, true
	}
	b.Append(e)
}

// packedOverhead is what an event, its context and its offset take beside the first two's bodies.
const packedOverhead = 3*RecordOverhead + offsetSize

// PackedSize returns at least the bytes that [Batch.AppendNumbered] would add for the event. It
// is cheap unless the event was changed, and takes no memory.
func (e *Event) PackedSize() int {
	if e.tagDue {
		e = e.withDueTag()
	}
	t := &e.group.tree
	body, context := len(e.body), len(e.context)
	if e.changed {
		body = t.jsonSize(e.root)
	}
	if e.metaChanged {
		context = timeSize + t.jsonSize(e.meta)
	}
	return packedOverhead + context + body
}

func (b *Batch) appendEvent(header byte, body []byte) {
	if b.contextEnd == 0 {
		b.setDefaultContext()
	}
	b.reserve(RecordOverhead + len(body))
	// In place, since each append would store a pointer, and check for the collector, for every event.
	start := len(b.data)
	b.data = b.data[:start+RecordOverhead+len(body)]
	record := b.data[start:]
	binary.LittleEndian.PutUint32(record, uint32(len(body)))
	record[4] = header
	copy(record[RecordOverhead:], body)
	b.count++
	b.next++
}

func (b *Batch) setDefaultContext() { b.SetContext(time.Now(), b.defaultMetadata) }

func (b *Batch) appendRecord(header byte, body []byte) {
	b.reserve(RecordOverhead + len(body))
	b.data = append(appendHeader(b.data, len(body), header), body...)
}

func (b *Batch) reserve(n int) {
	if len(b.data)+n > cap(b.data) {
		b.grow(n)
	}
}

func (b *Batch) grow(n int) {
	if b.buffer == nil {
		b.data = append(make([]byte, 0, 2*len(b.data)+n), b.data...)
		return
	}
	larger, _ := b.buffer.Account().Alloc(len(b.data)+max(n, len(b.data)/4), accounting.Overdraft)
	b.data = append(larger.Bytes()[:0], b.data...)
	b.buffer.Free()
	b.buffer = larger
}
