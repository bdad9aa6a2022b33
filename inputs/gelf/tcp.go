package gelf

import (
	"bytes"

	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
	"github.com/pipeline/pipeline/internal/intake"
)

// session reads one connection. A message ends at a null byte or where its object does, so senders that
// end theirs with a newline work too, and a broken message spoils nothing after the next null byte.
type session struct {
	to      codec.Target
	sink    intake.Sink
	message message

	cutter   transcode.Cutter
	isObject bool
	owed     bool // the message has ended, and waits for room
}

func (in *input) newSession(conn *socket.Conn) socket.Session {
	return &session{to: conn, sink: conn.Sink(), message: in.newMessage(conn.Store().NewFrame())}
}

func (s *session) Feed(data []byte) (taken int, done bool) {
	null := -1 // the index of the next null byte, or len(data)
	for s.Flush() {
		if s.message.Size() == 0 {
			taken = len(data) - len(bytes.TrimLeft(data[taken:], "\x00 \t\r\n"))
			s.cutter = transcode.Cutter{}
			s.isObject = taken < len(data) && data[taken] == '{'
		}
		if taken == len(data) {
			return taken, true
		}
		if null < taken {
			before, _, _ := bytes.Cut(data[taken:], []byte{0})
			null = taken + len(before)
		}
		piece := data[taken:null]
		s.owed = null < len(data)
		if s.isObject {
			if end := s.cutter.Cut(piece); end >= 0 {
				piece = piece[:end]
				s.owed = true
			}
		}
		if s.owed {
			s.message.End(piece)
		} else {
			s.message.Add(piece)
		}
		taken += len(piece)
	}
	return taken, false
}

// Flush delivers a message that has ended.
func (s *session) Flush() bool {
	if s.owed {
		s.owed = !s.message.deliver(s.to, s.sink)
	}
	return !s.owed
}

// Finish delivers an unfinished message, which is then tagged as not being JSON.
func (s *session) Finish(ending socket.Ending) bool {
	s.owed = s.owed || ending != socket.Cut && s.message.Size() > 0
	return s.Flush()
}

func (s *session) Close() { s.message.Reset() }
