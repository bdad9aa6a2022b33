package http

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/forwarding"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
)

// wholeSize is the largest body that is taken whole or not at all, a writer's aside.
const wholeSize = 1 << 20

// content is what a body holds.
type content uint8

const (
	textLines content = iota
	jsonLines
	jsonValues // which may span lines
	entries
)

// request is the state of one request, until its events have been emitted.
type request struct {
	in      *input
	message *http.Request
	conn    *httpserver.Conn
	stamp   event.Stamp // zero unless the sender is a writer
	content content

	body
	admission
	batch        *event.Batch // being filled
	confirmation *confirmation

	metadata []byte
	// buffer carries bytes into the spool and out of it. Reading straight into a slab would tie that
	// to the socket, and keep it from the scratch file for as long as the sender is silent.
	buffer *[8 << 10]byte
}

var idleRequests = sync.Pool{New: func() any { return &request{buffer: new([8 << 10]byte)} }}

func (in *input) newRequest(message *http.Request, conn *httpserver.Conn) *request {
	r := idleRequests.Get().(*request)
	r.in, r.message, r.conn = in, message, conn
	r.text, r.wire = in.store.NewFrame(), in.store.NewFrame()
	return r
}

func (r *request) release() {
	r.batch.Free()
	r.closeBody()
	*r = request{buffer: r.buffer, metadata: r.metadata[:0]}
	idleRequests.Put(r)
}

// take emits the request's events.
func (r *request) take() (err error) {
	if r.stamp, err = forwarding.ParseStamp(r.message.Header); err != nil {
		return httpserver.Refuse(http.StatusBadRequest, "%v", err)
	}
	if err := r.identifyContent(); err != nil {
		return err
	}
	limit := wholeSize
	if r.fromWriter() {
		// With a slab's rounding, this stays within the half of the account that cannot be pinned.
		limit = max(wholeSize+wholeSize/16, int(r.in.memory.Usage().Max/8*3))
	}
	if err := r.receive(limit); err != nil {
		return err
	}
	switch {
	case r.stamp.Frontier && r.text.Len() > 0:
		return httpserver.Refuse(http.StatusBadRequest, "a request with Pipeline-Frontier must have an empty body")
	case r.rest != nil && r.fromWriter():
		return r.tooLargeForWriter(limit)
	case r.rest != nil:
		return r.takeStream()
	case r.text.Len() == 0 && !r.fromWriter():
		return nil
	case r.text.Len() == 0:
		if err := r.admit(r.walRefusal); err != nil {
			return err
		}
		return r.emit(r.stamp)
	case r.content == entries:
		return r.takeEntries()
	default:
		return r.takeWhole()
	}
}

func (r *request) fromWriter() bool { return r.stamp.Writer != "" }

func (r *request) identifyContent() error {
	media, _, _ := strings.Cut(r.message.Header.Get("Content-Type"), ";")
	media = strings.ToLower(strings.TrimSpace(media))
	switch setting := r.in.settings.Codec; {
	case media == forwarding.ContentType && !r.fromWriter():
		return httpserver.Refuse(http.StatusBadRequest, "a body of forwarded entries needs Pipeline-Writer")
	case media == forwarding.ContentType:
		r.content = entries
	case strings.HasPrefix(media, forwarding.TypeFamily):
		return httpserver.Refuse(http.StatusUnsupportedMediaType,
			"this node reads %s, not %.64q: upgrade it to the sender's version", forwarding.ContentType, media)
	case setting == "line":
		r.content = textLines
	case media == "application/x-ndjson", media == "application/ndjson", media == "application/jsonl":
		r.content = jsonLines
	case setting == "json", media == "application/json", strings.HasSuffix(media, "+json"):
		r.content = jsonValues
	}
	return nil
}

// startBatch waits for a batch with room for size bytes of events, and gives it their context.
func (r *request) startBatch(size int) error {
	if len(r.metadata) == 0 {
		peer, subject := r.conn.Peer()
		m := socket.AppendMetadata(r.metadata, r.in.name, peer, subject)
		m = append(m[:len(m)-1], `,"path":`...) // within the object
		r.metadata = append(event.Text(r.message.URL.Path).AppendJSON(m), '}')
	}
	const contextSize = event.RecordOverhead + 8
	if err := r.admitBatch(contextSize + len(r.metadata) + size); err != nil {
		return err
	}
	r.batch.SetContext(time.Now(), r.metadata)
	return nil
}

// emit passes on the batch, as an entry with the given stamp if the sender is a writer.
func (r *request) emit(stamp event.Stamp) error {
	batch := r.batch
	r.batch = nil
	if batch != nil && batch.Len() == 0 {
		batch.Free()
		batch = nil
	}
	if batch == nil && !r.fromWriter() {
		return nil
	}
	var safe func(error)
	if r.in.sink.Confirmation() != intake.Queued {
		if r.confirmation == nil {
			r.confirmation = newConfirmation()
		}
		safe = r.confirmation.expect()
	}
	if !r.fromWriter() {
		r.in.sink.Emit(batch, safe)
		return nil
	}
	numbered := r.content == entries && batch != nil
	return r.in.sink.EmitFrom(intake.WriterEntry{Stamp: stamp, Batch: batch, Numbered: numbered, MaxWriters: r.in.settings.MaxWriters}, safe)
}

// takeEntries emits what a forward output sent, an entry at a time. A request that is sent again
// after a failure part-way does no harm, since the entries taken are then repeats.
func (r *request) takeEntries() error {
	for at := 0; at < r.text.Len(); {
		malformed := func(err error) error {
			return httpserver.Refuse(http.StatusBadRequest, "the entry at byte %d is malformed: %v", at, err)
		}
		left := r.text.Len() - at
		head := r.buffer[:min(forwarding.HeadSize, left)]
		if err := readSpooled(&r.text, head, at); err != nil {
			return err
		}
		stamp := r.stamp
		var length int
		var err error
		if stamp.Time, length, err = forwarding.ParseHead(head, left); err != nil {
			return malformed(err)
		}
		if err := r.admitBatch(length); err != nil {
			return err
		}
		err = r.view(&r.text, at+forwarding.HeadSize, length, func(packed []byte) (err error) {
			if stamp.Sequence, err = forwarding.Fill(r.batch, packed); err != nil {
				return malformed(err)
			}
			return nil
		})
		if err == nil {
			err = r.emit(stamp)
		}
		if err != nil {
			return err
		}
		at += forwarding.HeadSize + length
	}
	return nil
}

// view lends use a part of a spool in one piece. The copy is an overdraft, so the caller must hold
// an admitted buffer that is as large, and use must not wait.
func (r *request) view(frame *spool.Frame, at, length int, use func([]byte) error) error {
	piece := r.buffer[:]
	if length > len(piece) {
		larger, _ := r.in.memory.Alloc(length, accounting.Overdraft)
		defer larger.Free()
		piece = larger.Bytes()
	}
	if err := readSpooled(frame, piece[:length], at); err != nil {
		return err
	}
	return use(piece[:length])
}
