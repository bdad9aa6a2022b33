package socket

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// A record's header is its type, two bytes of version, and two bytes with the length of its body.
	recordHeaderSize = 5
	maxRecordBody    = 16<<10 + 2<<10

	// maxHandshake bounds what a client sends in a handshake, so that tlsHandshakeCharge covers it.
	maxHandshake = 32 << 10
	// maxSubject bounds what a client certificate adds to every batch.
	maxSubject = 512

	// tlsStateCharge covers what crypto/tls keeps of a connection, buffers and certificates aside.
	tlsStateCharge = 5 << 10
	// ownBuffersCharge covers the buffers of a connection from which they cannot be taken.
	ownBuffersCharge = 4 * maxRecordBody
	// A client's certificate is charged certificateCharge, and certificateGrowth times its size.
	certificateCharge = 2560
	certificateGrowth = 2
)

// tlsConn reads TLS on the event loop, and holds no buffer between reads.
//
// crypto/tls is given only whole records, so that it never has to keep any. The start of an unfinished
// record is a frame in the spool like any other: charged, and moved to disk when memory is short.
type tlsConn struct {
	conn    *tls.Conn
	source  recordSource
	buffers tlsBuffers
	partial spool.Frame
	err     error // ends the stream, after the bytes that came before it
}

func newTLSConn(raw *rawConn, config *tls.Config, store *spool.Store) *tlsConn {
	config = config.Clone()
	// A sender that never reads would leave a ticket unread. Its kernel would then answer its close
	// with a reset, and discard whatever it had yet to send.
	config.SessionTicketsDisabled = true
	t := &tlsConn{source: recordSource{rawConn: raw}, partial: store.NewFrame()}
	t.conn = tls.Server(&t.source, config)
	t.buffers = findTLSBuffers(t.conn)
	return t
}

func (t *tlsConn) handshake() error {
	if err := t.conn.Handshake(); err != nil {
		return err
	}
	return t.buffers.reclaim()
}

// charge returns what the connection holds after its handshake. It is 0 for nil.
func (t *tlsConn) charge() int {
	if t == nil {
		return 0
	}
	charge := tlsStateCharge + frameCharge
	if !t.buffers.found() {
		charge += ownBuffersCharge
	}
	for _, certificate := range t.conn.ConnectionState().PeerCertificates {
		charge += certificateCharge + certificateGrowth*len(certificate.Raw)
	}
	return charge
}

// clientSubject returns the subject of the client's certificate, or "". t may be nil.
func (t *tlsConn) clientSubject() string {
	if t == nil {
		return ""
	}
	certificates := t.conn.ConnectionState().PeerCertificates
	if len(certificates) == 0 {
		return ""
	}
	subject := certificates[0].Subject.String()
	return subject[:min(len(subject), maxSubject)]
}

// read takes up to size bytes from the socket, and returns in the loop's buffer the text of the records
// that they complete. That may be none, or up to one record more than size.
func (t *tlsConn) read(l *loop, size int) ([]byte, error) {
	if t.err != nil {
		return nil, t.err
	}
	if l.tlsBuffer == nil {
		l.tlsBuffer = make([]byte, readSize)
	}
	const leastRead = 4 << 10
	held := t.partial.Len()
	size = max(size-held, min(size, leastRead))
	n, err := t.source.rawConn.Read(l.tlsBuffer[held : held+size])
	if err != nil {
		return nil, err
	}
	if got, err := t.partial.ReadAt(l.tlsBuffer[:held], 0); got < held {
		return nil, fmt.Errorf("cannot read the start of a TLS record back from its scratch file: %w", err)
	}
	received := l.tlsBuffer[:held+n]
	whole := wholeRecords(received)
	if whole == 0 {
		t.partial.Append(received[held:])
		return nil, nil
	}
	t.partial.Reset()
	t.partial.Append(received[whole:])
	return t.decrypt(l.buffer[:], received[:whole]), nil
}

// decrypt returns the text of whole records in dst, which must be as long as they are.
func (t *tlsConn) decrypt(dst, records []byte) []byte {
	if t.buffers.found() {
		t.buffers.lend(records)
	} else {
		t.source.pending = records
	}
	var total int
	var err error
	for err == nil {
		var n int
		n, err = t.conn.Read(dst[total:])
		total += n
	}
	t.source.pending = nil
	t.err = t.buffers.reclaim()
	if !errors.Is(err, unix.EAGAIN) {
		t.err = err
	}
	return dst[:total]
}

func (t *tlsConn) close() {
	t.partial.Reset()
	_ = t.conn.CloseWrite() // a courtesy, which the peer may be gone for
}

// wholeRecords returns how many bytes at the start of data are whole records.
func wholeRecords(data []byte) (whole int) {
	for len(data)-whole >= recordHeaderSize {
		body := recordBodySize(data[whole:])
		if body > maxRecordBody {
			return len(data) // for crypto/tls to refuse
		}
		if whole+recordHeaderSize+body > len(data) {
			break
		}
		whole += recordHeaderSize + body
	}
	return whole
}

func recordBodySize(header []byte) int { return int(binary.BigEndian.Uint16(header[3:])) }

// recordSource is the net.Conn under crypto/tls. During the handshake it reads the socket, but never
// past the end of a record. Afterwards it gives what is pending and then fails with EAGAIN, which
// crypto/tls takes as temporary.
type recordSource struct {
	*rawConn
	pending []byte

	// These are for the handshake.
	header   [recordHeaderSize]byte
	bodyLeft int
	total    int
}

func (r *recordSource) Read(p []byte) (int, error) {
	switch {
	case len(r.pending) > 0:
		n := copy(p, r.pending)
		r.pending = r.pending[n:]
		return n, nil
	case !r.inHandshake():
		return 0, unix.EAGAIN
	case r.total > maxHandshake:
		return 0, fmt.Errorf("the client's handshake is longer than %v: give it fewer or smaller certificates", sdk.Size(maxHandshake))
	case r.bodyLeft > 0:
		n, err := r.rawConn.Read(p[:min(len(p), r.bodyLeft)])
		r.bodyLeft -= n
		r.total += n
		return n, err
	}
	if _, err := io.ReadFull(r.rawConn, r.header[:]); err != nil {
		return 0, err
	}
	r.pending = r.header[:]
	r.bodyLeft = recordBodySize(r.pending)
	return r.Read(p)
}
