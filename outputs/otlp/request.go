package otlp

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/otlp"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
)

const (
	// maxGroup is how many bytes of records are gathered, since their length goes before them.
	maxGroup = 64 << 10
	// largeEvent is the size from which an event's record is charged before it is made.
	largeEvent = 32 << 10
	// recordGrowth is about how many times larger than its JSON a record of many short values is.
	recordGrowth = 3
	// allTurns is the size of output.largeRecords, which is more than the requests that can be in flight.
	allTurns = 1 << 30
)

// encodingLarge is held while any output makes a large event's record. That takes an uncharged copy of
// the event, but waits for nothing.
var encodingLarge sync.Mutex

// request writes an ExportLogsServiceRequest. Each run of events with one resource and one scope is a
// ResourceLogs, or several if it is long, so the records stay in order and the request is never held whole.
type request struct {
	*output
	out *encoder.Stream

	record record
	// The group that is being gathered.
	resource, scope origin
	ownKeys         map[string]bool // those of the resource's attributes
	added           message         // the resource's attributes from the settings
	records         message

	scratch message
	text    []byte
	charged int

	large *accounting.Buffer // holds a large event's record
	turns int64              // what it has taken of output.largeRecords for that
}

// holdsLarge reports whether the group is one large event.
func (r *request) holdsLarge() bool { return r.large != nil }

// encode writes the same for the same groupSize. ctx ends only a wait for memory.
func (o *output) encode(ctx context.Context, out *encoder.Stream, part httpclient.Part, groupSize int) error {
	r := &request{output: o, out: out}
	defer r.free()
	for _, e := range part.Events() {
		// A write may block, so it comes here, where the previous event's parsed fields have been freed.
		large := e.Size() >= largeEvent
		if large || r.holdsLarge() || len(r.records) >= groupSize {
			r.flush()
		}
		if err := out.Err(); err != nil {
			return err
		}
		if !large {
			r.add(e)
		} else if err := r.addLarge(ctx, e); err != nil {
			return err
		}
	}
	r.flush()
	return out.Err()
}

// addLarge makes a group of one event, once there is memory for it. The group before must have been written.
func (r *request) addLarge(ctx context.Context, e *event.Event) error {
	if r.allocLarge(ctx, recordGrowth*e.Size()) != nil {
		return fmt.Errorf("no delivery memory to encode a large event in: %w", context.Cause(ctx))
	}

	encodingLarge.Lock()
	defer encodingLarge.Unlock()
	r.record.fields = r.large.Bytes()[:0]
	r.add(e)
	r.record = record{}
	return nil
}

// allocLarge takes the buffer of a large record, which on the heap would stay as garbage after its charge had
// ended. If the account has no room, it waits until the output holds no other such record, and may then overdraw.
func (r *request) allocLarge(ctx context.Context, size int) error {
	if err := r.largeRecords.Acquire(ctx, 1); err != nil {
		return err
	}
	r.large, _ = r.memory.Alloc(size, accounting.Plain)
	if r.large != nil {
		r.turns = 1
		return nil
	}
	r.largeRecords.Release(1)
	if err := r.largeRecords.Acquire(ctx, allTurns); err != nil {
		return err
	}
	r.large, _ = r.memory.Alloc(size, accounting.Overdraft)
	r.turns = allTurns
	return nil
}

// free gives back the buffers and their charge. The request can go on with new ones.
func (r *request) free() {
	r.memory.Release(r.charged, accounting.Plain)
	if r.holdsLarge() {
		r.large.Free()
		r.largeRecords.Release(r.turns)
	}
	*r = request{output: r.output, out: r.out}
}

func (r *request) add(e *event.Event) {
	record := &r.record
	record.read(e)
	if !r.resource.isFrom(record.resource) {
		r.flush()
		r.resource.read(record.resource, resourceMember)
		r.ownKeys = nil
		if r.resource.fits && len(r.templates) > 0 {
			r.ownKeys = keysWithin(record.resource, "attributes")
		}
	}
	if !r.scope.isFrom(record.scope) {
		r.flush()
		r.scope.read(record.scope, scopeMember)
	}
	if added := r.render(e); !bytes.Equal(added, r.added) {
		added = bytes.Clone(added) // a flush uses the scratch
		r.flush()
		r.added = added
	}
	if record.resource.Exists() && !r.resource.fits {
		record.addAttribute([]byte("resource"), record.resource)
	}
	if record.scope.Exists() && !r.scope.fits {
		record.addAttribute([]byte("scope"), record.scope)
	}
	if !r.holdsLarge() {
		r.records.bytes(otlp.ScopeLogsRecords, record.fields)
		return
	}
	// The record is the whole group, so its buffer becomes the group's.
	r.records = slices.Insert(record.fields, 0, r.head(otlp.ScopeLogsRecords, len(record.fields))...)
}

// render returns the resource's attributes from the settings, in the scratch.
func (r *request) render(e *event.Event) message {
	r.scratch = r.scratch[:0]
	for _, attribute := range r.templates {
		var complete bool
		r.text, complete = encoder.Render(r.text[:0], attribute.value, e)
		if complete && !r.ownKeys[string(attribute.key)] {
			r.scratch.keyValue(otlp.ResourceAttributes, attribute.key, event.TextBytes(r.text), 0)
		}
	}
	return r.scratch
}

// flush writes the group. Fields may come in any order, so its records go last, and are not copied.
func (r *request) flush() {
	if len(r.records) == 0 {
		return
	}
	m := &r.scratch
	*m = (*m)[:0]
	start := m.open(otlp.ResourceLogsResource)
	*m = append(append(*m, r.resource.fields...), r.added...)
	m.close(start)
	if len(r.resource.schemaURL) > 0 {
		m.text(otlp.ResourceLogsSchemaURL, r.resource.schemaURL)
	}
	resourceEnd := len(*m)
	m.bytes(otlp.ScopeLogsScope, r.scope.fields)
	if len(r.scope.schemaURL) > 0 {
		m.text(otlp.ScopeLogsSchemaURL, r.scope.schemaURL)
	}
	scopeLogs := len(*m) - resourceEnd + len(r.records)
	r.charge()

	r.writeHead(otlp.RequestResourceLogs, resourceEnd+protowire.SizeTag(otlp.ResourceLogsScopeLogs)+protowire.SizeBytes(scopeLogs))
	_, _ = r.out.Write((*m)[:resourceEnd]) // the stream keeps the error
	r.writeHead(otlp.ResourceLogsScopeLogs, scopeLogs)
	_, _ = r.out.Write((*m)[resourceEnd:])
	_, _ = r.out.Write(r.records)
	r.records = r.records[:0]
	if r.holdsLarge() {
		r.free()
	}
}

func (r *request) writeHead(field protowire.Number, length int) {
	_, _ = r.out.Write(r.head(field, length)) // the stream keeps the error
}

// head returns what goes before a field of so many bytes, in r.text.
func (r *request) head(field protowire.Number, length int) []byte {
	r.text = protowire.AppendVarint(protowire.AppendTag(r.text[:0], field, protowire.BytesType), uint64(length))
	return r.text
}

// charge brings the account up to date before a write, which may block. The buffers hold a group and an
// event, and are part of a request that was admitted already.
func (r *request) charge() {
	size := cap(r.record.fields) + r.resource.size() + r.scope.size() + cap(r.added) + cap(r.records) + cap(r.scratch) + cap(r.text)
	if r.holdsLarge() {
		size -= len(r.large.Bytes()) // which has its own charge
	}
	if size > r.charged {
		_ = r.memory.Reserve(size-r.charged, accounting.Overdraft)
		r.charged = size
	}
}
