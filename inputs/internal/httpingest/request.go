package httpingest

import (
	"net/http"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
)

// contextSize is what a context takes in a batch, beyond its metadata.
const contextSize = event.RecordOverhead + 8

// readBuffer carries bytes into the spool and out of it. Reading straight into a slab would tie that
// to the socket, and keep it from the scratch file for as long as the sender is silent.
type readBuffer [8 << 10]byte

// Request is the state of one request, until its events have been emitted.
type Request struct {
	server  *Server
	message *http.Request
	conn    *httpserver.Conn
	buffer  *readBuffer

	writer
	body
	admission
	decoding

	batch        *event.Batch // being filled
	emitted      bool         // some of its events are in the pipeline
	confirmation *confirmation

	metadata   []byte // a JSON object
	recorded   int    // the length of the part of metadata that all the request's events have
	hasContext bool   // the batch has that metadata
}

var idleRequests = sync.Pool{New: func() any { return &Request{buffer: new(readBuffer)} }}

func (s *Server) newRequest(message *http.Request, conn *httpserver.Conn) *Request {
	r := idleRequests.Get().(*Request)
	r.server = s
	r.message = message
	r.conn = conn
	r.text = s.store.NewFrame()
	r.wire = s.store.NewFrame()

	peer, subject := conn.Peer()
	m := socket.AppendMetadata(r.metadata, s.name, peer, subject)
	m = append(m[:len(m)-1], `,"path":`...) // within the object
	m = event.Text(message.URL.Path).AppendJSON(m)
	r.recorded = len(m)
	r.metadata = append(m, '}')
	return r
}

func (r *Request) release() {
	r.cancelEarlyDelivery()
	r.batch.Free()
	r.closeBody()
	if r.hasOverdraftTurn {
		overdraftTurn.Unlock()
	}
	*r = Request{buffer: r.buffer, metadata: r.metadata[:0]}
	idleRequests.Put(r)
}

// Header returns the request's header.
func (r *Request) Header() http.Header { return r.message.Header }

// Keep appends to a frame from [Server.NewFrame]. It fails if that fits neither in memory nor on disk.
func (r *Request) Keep(frame *spool.Frame, data []byte) error { return r.spool(frame, data) }

// SetMetadata is for decoders. It gives the events that follow more "@metadata", beside the input,
// the peer and the path. members is compact JSON, such as `"index":"logs"`, and replaces any before.
func (r *Request) SetMetadata(members []byte) {
	r.metadata = r.metadata[:r.recorded]
	if len(members) > 0 {
		r.metadata = append(append(r.metadata, ','), members...)
	}
	r.metadata = append(r.metadata, '}')
	r.hasContext = false
}

// Room returns the batch to append the next event to, which fits one of n bytes. It is for decoders,
// and makes the Request a codec.Target. After nil, a decoder should return at once: the Request
// knows why there was no room.
func (r *Request) Room(n int) *event.Batch {
	if r.err != nil {
		return nil
	}
	needed := n
	if !r.hasContext {
		needed += contextSize + len(r.metadata)
	}
	if r.batch == nil || !r.batch.Fits(needed) {
		r.err = r.nextBatch(n)
		if r.err != nil {
			return nil
		}
	}
	if !r.hasContext {
		r.batch.SetContext(time.Now(), r.metadata)
		r.hasContext = true
	}
	return r.batch
}

// nextBatch replaces a batch that has no room for an event of n bytes.
func (r *Request) nextBatch(n int) error {
	if r.whole {
		return &outgrown{needed: r.batch.Size() + event.RecordOverhead + n}
	}
	if err := r.emit(); err != nil {
		return err
	}
	likely := min(n+r.undecoded+r.undecoded/16, r.server.memory.BufferSize()/8*7)
	return r.startBatch(event.RecordOverhead + max(n, likely))
}

// startBatch waits for a batch with room for size bytes of events and their context.
func (r *Request) startBatch(size int) error {
	r.hasContext = false
	return r.admitBatch(contextSize + len(r.metadata) + size)
}

// emit passes on the batch. A writer's request is an entry even if it has no events.
func (r *Request) emit() error {
	if r.fromWriter() {
		return r.emitEntry(r.stamp, false)
	}
	if batch := r.takeBatch(); batch != nil {
		r.emitted = true
		r.server.sink.Emit(batch, r.expectConfirmation())
	}
	return nil
}

// takeBatch returns the batch, or nil if there is none with events.
func (r *Request) takeBatch() *event.Batch {
	batch := r.batch
	r.batch = nil
	if batch != nil && batch.Len() == 0 {
		batch.Free()
		return nil
	}
	return batch
}

// expectConfirmation returns the callback for a batch that is about to be emitted, or nil if it is
// safe at once.
func (r *Request) expectConfirmation() func(error) {
	if r.server.sink.Confirmation() == intake.Queued {
		return nil
	}
	if r.confirmation == nil {
		r.confirmation = newConfirmation()
	}
	return r.confirmation.expect()
}
