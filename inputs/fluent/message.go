package fluent

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/spool"
)

const (
	// maxTag bounds a tag, and a PING, so that the connection's charge covers them.
	maxTag = 1 << 10
	// maxChunk bounds the ID that waits to be acknowledged. Those of clients have 24 bytes.
	maxChunk = 128

	tlsHandshake = 0x16
	gzipStart    = 0x1f
	zstdStart    = 0x28
)

var (
	errNoSpace = errors.New("a client was closed, because its compressed entries fit neither in memory nor on disk; " +
		"free space on the disk under data_dir, or have the client send smaller chunks")
	errNotLogs = errors.New("a message holds something other than entries; of Fluent Bit's signals, send only logs here")
)

func (s *stream) readPing(ping []byte) error {
	s.expect(atMessage)
	return s.to.pinged(ping)
}

func (s *stream) readMessageHead(data []byte) (int, error) {
	h, taken, ok := s.scanner.head(data)
	switch {
	case !ok, h.kind == kindNil: // a heartbeat
	case h.kind == kindArray && h.length >= 2 && h.length <= 4:
		s.elements = h.length - 2
		s.notLogs = false
		s.expect(atTag)
	case h.kind == kindInt && h.bits == tlsHandshake:
		return 0, errors.New("the client seems to use TLS: set tls here, or turn it off there")
	case h.kind == kindArray:
		return 0, fmt.Errorf("a message has %d elements, and must have 2 to 4", h.length)
	default:
		return 0, errors.New("a message is not a MessagePack array: for JSON and text, use the tcp or http input")
	}
	return taken, nil
}

func (s *stream) readTag(value []byte) error {
	s.expect(atEntries)
	if bytes.Equal(value, s.tag) {
		return nil
	}
	r := reader{rest: value}
	h := r.next()
	if h.kind != kindString {
		return errors.New("a tag is not a string")
	}
	tag := event.TextBytes(r.payload(h))
	if tag.JSONSize() > maxTag {
		return fmt.Errorf("a tag is longer than %d bytes", maxTag)
	}
	s.tag = append(s.tag[:0], value...)
	s.to.SetMetadata(tag.AppendJSON([]byte(`"tag":`)))
	return nil
}

// readEntriesHead finds the message's mode.
func (s *stream) readEntriesHead(data []byte) (int, error) {
	if first := kindOf(data[0]); s.scanner.have == 0 && first != kindArray && first != kindString {
		if s.elements == 0 {
			return 0, errors.New("a message has a time and no record")
		}
		s.elements--
		s.left = 1
		s.expect(atRecord)
		return 0, nil
	}
	h, taken, ok := s.scanner.head(data)
	switch {
	case !ok:
		return taken, nil
	case s.elements > 1:
		return 0, errors.New("a message has more than options after its entries")
	case h.length > s.limits.message:
		return 0, &tooLarge{h.length, s.limits.message}
	case h.kind == kindArray:
		s.expect(inForward)
	default:
		s.expect(atPacked)
	}
	s.left = h.length
	return taken, s.endEntriesIfDone(nil)
}

// readPacked reads a part of a PackedForward's bytes. The option that says that they are compressed comes
// after them, so their first byte has to tell.
func (s *stream) readPacked(part []byte) (taken int, err error) {
	switch {
	case s.place == inPacked:
		taken, _, err = s.readEntry(part, false)
		return taken, err
	case s.place == inCompressed:
		s.compressed.Append(part)
		// What the scratch file does not take may overdraw by as much as the largest event.
		if s.compressed.Len() > spool.Inline && int64(s.compressed.InMemory()) > s.memory.Usage().Max/2 {
			return 0, errNoSpace
		}
		return len(part), nil
	case s.place == inOther:
		return len(part), nil
	case part[0] == gzipStart:
		s.expect(inCompressed)
	case part[0] == zstdStart:
		return 0, errors.New("the entries seem to be compressed with zstd: use gzip, or no compression")
	case kindOf(part[0]) == kindArray:
		s.expect(inPacked)
	default:
		s.notLogs = true
		s.expect(inOther)
	}
	return 0, nil
}

// endEntriesIfDone moves on from the entries once none are left, unless reading them has failed with err.
func (s *stream) endEntriesIfDone(err error) error {
	switch {
	case err != nil, s.left > 0:
		return err
	case s.place == inCompressed:
		return s.startInflating()
	}
	return s.endEntries()
}

func (s *stream) endEntries() error {
	switch {
	case !s.scanner.idle():
		return errors.New("packed entries end in the middle of one")
	case s.elements > 0:
		s.expect(atOptions)
	case s.notLogs:
		return errNotLogs
	default:
		s.expect(atMessage)
	}
	return nil
}

func (s *stream) readOptions(value []byte) error {
	s.expect(atMessage)
	r := reader{rest: value}
	options := r.next()
	if options.kind != kindMap && options.kind != kindNil {
		return errors.New("a message's options are not a map")
	}
	var chunk []byte
	var otherSignal bool
	for range options.length {
		var name []byte
		if key := r.next(); key.kind == kindString {
			name = r.payload(key)
		} else {
			r.skip(key)
		}
		start := r.rest
		h := r.next()
		r.skip(h)
		switch {
		case string(name) == "chunk" && h.kind != kindNil:
			chunk = start[:len(start)-len(r.rest)]
		case string(name) == "fluent_signal":
			otherSignal = h.bits != 0
		}
	}
	switch {
	case s.notLogs && otherSignal && chunk == nil:
		s.to.skipped() // closing would lose the logs that follow, which this client does not send again
	case s.notLogs:
		return errNotLogs
	case len(chunk) > maxChunk:
		return fmt.Errorf("a chunk's ID is longer than %d bytes", maxChunk)
	case chunk != nil:
		s.answer = append(appendStrings([]byte{shortMap + 1}, "ack"), chunk...)
	}
	return nil
}
