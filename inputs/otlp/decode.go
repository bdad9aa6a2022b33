package otlp

import (
	"net/http"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/internal/transport/otlp"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// decoder turns one ExportLogsServiceRequest into events.
type decoder struct {
	w  transcode.Writer
	to codec.Target // has one batch for each call of decode
	// maxRepeated bounds the resources and scopes, counted once for each of their records. Each event
	// has its own copy of them, so a small request could otherwise make gigabytes.
	maxRepeated int64

	err      error
	untidy   bool // a key may come twice in what is being written, so its event has to be parsed
	rejected int  // records that are larger than an event may be
	bodySize int
	written  int // the size of the events
}

// origin is what the records of one ScopeLogs share.
type origin struct {
	resource, resourceSchema []byte
	scope, scopeSchema       []byte
	json                     []byte // of all that, once a record has it; in that record's batch
	untidy                   bool
}

func (o *origin) size() int {
	return len(o.resource) + len(o.resourceSchema) + len(o.scope) + len(o.scopeSchema)
}

func (d *decoder) read(message []byte) fields { return fields{rest: message, err: &d.err} }

// decode appends the records from the given one on, and returns the first that found no room.
func (d *decoder) decode(body []byte, from int) (next int, err error) {
	if from == 0 {
		d.rejected = 0
		d.written = 0
		d.bodySize = len(body)
		d.checkRepeated(body)
	}
	d.eachRecord(body, func(record []byte, o *origin) bool {
		if next >= from && !d.append(record, o) {
			return false
		}
		next++
		return true
	})
	return next, d.err
}

func (d *decoder) checkRepeated(body []byte) {
	var repeated int64
	d.eachRecord(body, func(_ []byte, o *origin) bool {
		const leastEvent = 32 // an empty record takes two bytes to send
		repeated += int64(o.size() + leastEvent)
		return repeated <= d.maxRepeated
	})
	if repeated > d.maxRepeated {
		d.err = httpserver.Refuse(http.StatusRequestEntityTooLarge,
			"with their resources and scopes, the records are larger than max_body_size (%s): send fewer at a time", sdk.Size(d.maxRepeated))
	}
}

// eachRecord yields the records in order. Fields may come in any order, so each level is read twice.
func (d *decoder) eachRecord(body []byte, yield func(record []byte, o *origin) bool) {
	var o origin
	for request := d.read(body); request.next(); {
		if request.tag != otlp.RequestResourceLogs<<3|delimited {
			continue
		}
		o.resource, o.resourceSchema = d.pair(request.bytes, otlp.ResourceLogsResource, otlp.ResourceLogsSchemaURL)
		for resource := d.read(request.bytes); resource.next(); {
			if resource.tag != otlp.ResourceLogsScopeLogs<<3|delimited {
				continue
			}
			o.scope, o.scopeSchema = d.pair(resource.bytes, otlp.ScopeLogsScope, otlp.ScopeLogsSchemaURL)
			o.json = nil
			for scope := d.read(resource.bytes); scope.next(); {
				if scope.tag == otlp.ScopeLogsRecords<<3|delimited && !yield(scope.bytes, &o) {
					return
				}
			}
		}
	}
}

// pair returns two delimited fields of a message, or nil for one that it lacks.
func (d *decoder) pair(message []byte, firstField, secondField uint64) (first, second []byte) {
	f := d.read(message)
	for f.next() {
		switch f.tag {
		case firstField<<3 | delimited:
			first = f.bytes
		case secondField<<3 | delimited:
			second = f.bytes
		}
	}
	return first, second
}

// append makes an event of a record. It reports false if there is no room, or the record is malformed.
func (d *decoder) append(record []byte, o *origin) bool {
	w, originStart := &d.w, 0
	outcome, err := w.Append(d.to, len(record), func() error {
		w.Open('{')
		d.untidy = false
		stamped := d.record(record)
		tidy := !d.untidy
		originStart = w.Len()
		if o.json != nil {
			w.Raw(o.json)
		} else {
			d.untidy = false
			d.resource(o.resource, o.resourceSchema)
			d.scope(o.scope, o.scopeSchema)
			w.Byte('}')
			o.untidy = d.untidy
		}
		if tidy && !o.untidy {
			w.Vouch(stamped)
		}
		return d.err
	})
	switch {
	case err != nil, outcome == transcode.NoRoom:
		return false
	case outcome == transcode.Oversized:
		d.rejected++
	default:
		o.json = w.Since(originStart)
		d.written += event.RecordOverhead + w.Len()
	}
	return true
}

// record writes at least one member, and reports whether "@timestamp" is among them.
func (d *decoder) record(message []byte) (stamped bool) {
	var occurred, observed, severity, flags, dropped uint64
	var body, severityText, eventName, traceID, spanID, attributes []byte
	f := d.read(message)
	for before := f.rest; f.next(); before = f.rest {
		switch f.tag {
		case otlp.RecordTime<<3 | fixed64:
			occurred = f.number
		case otlp.RecordObservedTime<<3 | fixed64:
			observed = f.number
		case otlp.RecordSeverityNumber<<3 | varint:
			severity = f.number
		case otlp.RecordSeverityText<<3 | delimited:
			severityText = f.bytes
		case otlp.RecordBody<<3 | delimited:
			body = f.bytes
		case otlp.RecordAttributes<<3 | delimited:
			if attributes == nil {
				attributes = before
			}
		case otlp.RecordDroppedAttributes<<3 | varint:
			dropped = f.number
		case otlp.RecordFlags<<3 | fixed32:
			flags = f.number
		case otlp.RecordTraceID<<3 | delimited:
			traceID = f.bytes
		case otlp.RecordSpanID<<3 | delimited:
			spanID = f.bytes
		case otlp.RecordEventName<<3 | delimited:
			eventName = f.bytes
		}
	}

	d.times(occurred, observed)
	if body != nil {
		d.w.Key("message")
		d.value(body, 0)
	}
	d.text("severity_text", severityText)
	d.number("severity_number", int64(int32(severity)))
	d.text("event_name", eventName)
	d.id("trace_id", traceID)
	d.id("span_id", spanID)
	d.number("flags", int64(flags))
	if attributes != nil {
		d.w.Key("attributes")
		d.object(attributes, otlp.RecordAttributes, 0)
	}
	d.number("dropped_attributes_count", int64(uint32(dropped)))
	return occurred != 0 || observed != 0
}

func (d *decoder) times(occurred, observed uint64) {
	switch {
	case occurred != 0:
		d.time("@timestamp", occurred)
	case observed != 0:
		d.time("@timestamp", observed)
		d.w.Literal(`,"timestamp_source":"observed"`)
	default:
		d.w.Literal(`"timestamp_source":"received"`)
	}
	if observed != 0 {
		d.time("observed_timestamp", observed)
	}
}

func (d *decoder) resource(message, schema []byte) {
	if len(message) == 0 && len(schema) == 0 {
		return
	}
	w := &d.w
	w.Key("resource")
	w.Open('{')
	d.attributes(message, otlp.ResourceAttributes)
	d.droppedAttributes(message, otlp.ResourceDroppedAttributes)
	d.text("schema_url", schema)
	d.list("entity_refs", message, otlp.ResourceEntityRefs, func(entity []byte) {
		schema, kind := d.pair(entity, otlp.EntityRefSchemaURL, otlp.EntityRefType)
		w.Open('{')
		d.text("schema_url", schema)
		d.text("type", kind)
		d.list("id_keys", entity, otlp.EntityRefIDKeys, w.String)
		d.list("description_keys", entity, otlp.EntityRefDescriptionKeys, w.String)
		w.Byte('}')
	})
	w.Byte('}')
}

func (d *decoder) scope(message, schema []byte) {
	if len(message) == 0 && len(schema) == 0 {
		return
	}
	d.w.Key("scope")
	d.w.Open('{')
	name, version := d.pair(message, otlp.ScopeName, otlp.ScopeVersion)
	d.text("name", name)
	d.text("version", version)
	d.attributes(message, otlp.ScopeAttributes)
	d.droppedAttributes(message, otlp.ScopeDroppedAttributes)
	d.text("schema_url", schema)
	d.w.Byte('}')
}

func (d *decoder) droppedAttributes(message []byte, field uint64) {
	for f := d.read(message); f.next(); {
		if f.tag == field<<3|varint {
			d.number("dropped_attributes_count", int64(uint32(f.number)))
		}
	}
}

func (d *decoder) time(key string, nanoseconds uint64) {
	d.w.Key(key)
	d.w.Time(time.Unix(int64(nanoseconds/1e9), int64(nanoseconds%1e9)))
}

// These write a member, unless it is zero or empty.

func (d *decoder) text(key string, text []byte) {
	if len(text) > 0 {
		d.w.Key(key)
		d.w.String(text)
	}
}

func (d *decoder) id(key string, id []byte) {
	if len(id) > 0 {
		d.w.Key(key)
		d.w.Hex(id)
	}
}

func (d *decoder) number(key string, n int64) {
	if n != 0 {
		d.w.Key(key)
		d.w.Int(n)
	}
}

func (d *decoder) attributes(message []byte, field uint64) {
	if d.has(message, field) {
		d.w.Key("attributes")
		d.object(message, field, 0)
	}
}

func (d *decoder) list(key string, message []byte, field uint64, element func([]byte)) {
	if d.has(message, field) {
		d.w.Key(key)
		d.array(message, field, element)
	}
}

func (d *decoder) has(message []byte, field uint64) bool {
	f := d.read(message)
	for f.next() {
		if f.tag == field<<3|delimited {
			return true
		}
	}
	return false
}
