package beats

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/internal/intake"
)

// session answers one client.
type session struct {
	*socket.Conn
	stream *stream

	unanswered int // windows that are read and not yet safe
	keepalive  *time.Timer
	interval   time.Duration
}

func (in *input) newSession(conn *socket.Conn) socket.Session {
	s := &session{Conn: conn, interval: in.keepalive}
	s.stream = newStream(s, in.limits, conn.Store(), in.memory)
	s.keepalive = conn.After(s.interval, s.sendKeepalive)
	return s
}

func (s *session) Feed(data []byte) (taken int, done bool) {
	taken, done, err := s.stream.decode(data)
	if errors.Is(err, errNoSpace) {
		s.Sink().Refused(&accounting.Refusal{Reason: accounting.ScratchFull, Detail: err.Error()})
		s.Sink().SenderRefused(accounting.ScratchFull, err.Error())
		s.End()
		return len(data), true
	}
	if err != nil {
		s.Logger().Warn("closed a connection that broke the Lumberjack protocol", "peer", s.Peer(), "error", err)
		s.Sink().SenderRefused(intake.ProtocolError, "the sender broke the Lumberjack protocol: "+err.Error())
		s.End()
		return len(data), true
	}
	return taken, done
}

// Flush has nothing to do, since no event is held back.
func (*session) Flush() bool { return true }

// Finish drops an unfinished frame. It was not acknowledged, so the client still has it.
func (*session) Finish(socket.Ending) bool { return true }

func (s *session) Close() {
	s.keepalive.Stop()
	s.stream.close()
}

func (s *session) truncated() { s.Sink().Dropped(intake.Truncated, 1) }

func (s *session) windowEnded(sequence uint32) {
	s.unanswered++
	s.WhenSafe(func(err error) {
		s.unanswered--
		if err != nil {
			s.Conn.Close()
		} else {
			s.acknowledge(sequence)
		}
	})
}

// sendKeepalive keeps a waiting client from timing out. It is also what finds a client that has given up
// during a pause, when nothing is read: writing to that one fails.
func (s *session) sendKeepalive() {
	s.keepalive.Reset(s.interval)
	if s.unanswered > 0 || s.stream.midWindow() || s.HasUnread() {
		s.acknowledge(0)
	} else if s.HasEnded() { // before it sent anything more, as a health check does
		s.Conn.Close()
	}
}

func (s *session) acknowledge(sequence uint32) {
	if err := s.Write(ackFrame(sequence)); err != nil {
		s.Conn.Close()
	}
}

func ackFrame(sequence uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte{version, frameAck}, sequence)
}
