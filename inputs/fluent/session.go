package fluent

import (
	"errors"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/internal/intake"
)

// notLogs is the reason for which Fluent Bit's chunks of metrics and traces are counted as dropped.
const notLogs = "NOT_LOGS"

// session answers one client.
type session struct {
	*socket.Conn
	stream    *stream
	handshake *handshake // nil once it is over, or without a shared key
}

func (in *input) newSession(conn *socket.Conn) socket.Session {
	s := &session{Conn: conn}
	s.stream = newStream(s, in.limits, conn.Store(), in.memory)
	if in.credentials.key != "" {
		s.handshake = newHandshake(&in.credentials)
		s.stream.expect(atPing)
		_ = conn.Write(s.handshake.helo()) // if the client is gone, so says the next read
	}
	return s
}

func (s *session) Feed(data []byte) (taken int, done bool) {
	taken, done, err := s.stream.decode(data)
	switch {
	case err == nil:
		return taken, done
	case errors.Is(err, errNoSpace):
		s.Sink().Refused(&accounting.Refusal{Reason: accounting.ScratchFull, Detail: err.Error()})
		s.Sink().SenderRefused(accounting.ScratchFull, err.Error())
	case s.handshake != nil:
		s.Logger().Warn("closed a connection that failed the shared-key handshake", "peer", s.Peer(), "error", err)
		s.Sink().SenderRefused(intake.Unauthorized, "the shared-key handshake failed: "+err.Error())
	default:
		s.Logger().Warn("closed a connection that broke the forward protocol", "peer", s.Peer(), "error", err)
		s.Sink().SenderRefused(intake.ProtocolError, "the sender broke the forward protocol: "+err.Error())
	}
	s.End()
	return len(data), true
}

// Flush has nothing to do, since no event is held back.
func (*session) Flush() bool { return true }

// Finish drops an unfinished entry. It was not acknowledged, so the client still has it.
func (*session) Finish(socket.Ending) bool { return true }

func (s *session) Close() { s.stream.close() }

func (s *session) pinged(ping []byte) error {
	pong, err := s.handshake.answer(ping)
	_ = s.Write(pong) // as with the HELO
	if err == nil {
		s.handshake = nil
	}
	return err
}

func (s *session) acknowledge(answer []byte) {
	s.WhenSafe(func(err error) {
		if err != nil || s.Write(answer) != nil {
			s.Conn.Close()
		}
	})
}

func (s *session) truncated() { s.Sink().Dropped(intake.Truncated, 1) }

func (s *session) skipped() { s.Sink().Dropped(notLogs, 1) }
