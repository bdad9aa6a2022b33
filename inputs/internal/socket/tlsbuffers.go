package socket

import (
	"bytes"
	"crypto/tls"
	"errors"
	"reflect"
)

// tlsBuffers points at the input buffers of a tls.Conn.
//
// crypto/tls grows them to several times a record's size and keeps them for the life of the connection,
// which makes an idle client that was once busy ten times as large as a new one. It has no way to
// supply or release them, so they are found by reflection. They are taken away only when all in them has
// been read, and no key or other state is touched. Should a Go release rename them, each
// connection is charged for its own, and a test fails.
type tlsBuffers struct {
	records    *bytes.Buffer
	text       *bytes.Reader // points into records
	handshakes *bytes.Buffer
}

func findTLSBuffers(conn *tls.Conn) tlsBuffers {
	return tlsBuffers{
		records:    privateField[bytes.Buffer](conn, "rawInput"),
		text:       privateField[bytes.Reader](conn, "input"),
		handshakes: privateField[bytes.Buffer](conn, "hand"),
	}
}

func privateField[T any](conn *tls.Conn, name string) *T {
	field := reflect.ValueOf(conn).Elem().FieldByName(name)
	if !field.IsValid() || field.Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(field.Addr().UnsafePointer())
}

func (b tlsBuffers) found() bool { return b.records != nil && b.text != nil && b.handshakes != nil }

// lend makes records what crypto/tls has received, until reclaim. It decrypts them in place.
func (b tlsBuffers) lend(records []byte) { *b.records = *bytes.NewBuffer(records) }

// reclaim takes the buffers away. crypto/tls must have read all that it was given, or have failed.
func (b tlsBuffers) reclaim() error {
	// After the handshake, the one message that a client may send is a key update, of five bytes.
	const maxLateMessage = 64
	if !b.found() {
		return nil
	}
	*b.records = bytes.Buffer{}
	b.text.Reset(nil)
	switch unfinished := b.handshakes.Len(); {
	case unfinished > maxLateMessage:
		return errors.New("the client sent a long handshake message after the handshake")
	case b.handshakes.Cap() > maxLateMessage:
		*b.handshakes = *bytes.NewBuffer(append([]byte(nil), b.handshakes.Bytes()...))
	}
	return nil
}
