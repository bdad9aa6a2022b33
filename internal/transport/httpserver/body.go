package httpserver

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

// body is the state of the current request's body.
type body struct {
	request *http.Request
	source  io.Reader // nil once it has ended
	size    int64     // read so far
	invited bool      // the client is sending it, and not waiting for "100 Continue"
	patient bool
	last    bool // a refusal closes the connection
}

func (c *Conn) begin(r *http.Request) {
	c.body = body{request: r, invited: r.Header.Get("Expect") == ""}
	if r.ContentLength != 0 {
		c.body.source = r.Body
	}
}

// Body returns the request's body. A read fails with os.ErrDeadlineExceeded if the client is silent
// for idle_timeout, or is still sending shortly after the server began to stop.
func (c *Conn) Body() io.Reader { return (*bodyReader)(c) }

// Persevere lets the body go on arriving while the server stops, as long as it never falls silent.
func (c *Conn) Persevere() { c.body.patient = true }

// GiveWay makes a refusal of this request close the connection.
func (c *Conn) GiveWay() { c.body.last = true }

type bodyReader Conn

func (r *bodyReader) Read(p []byte) (int, error) {
	c, b := (*Conn)(r), &r.body
	if b.source == nil {
		return 0, io.EOF
	}
	c.setBodyDeadline()
	b.invited = true
	n, err := b.source.Read(p)
	if errors.Is(err, io.EOF) {
		b.source = nil
	}
	if b.size < smallBuffer && b.size+int64(n) >= smallBuffer {
		c.growBuffer()
	}
	b.size += int64(n)
	return n, err
}

func (c *Conn) setBodyDeadline() {
	s := c.server
	var deadline time.Time
	if s.settings.IdleTimeout > 0 {
		deadline = time.Now().Add(s.settings.IdleTimeout)
	}
	if r := c.reminder.Load(); r != nil && (deadline.IsZero() || r.at.Before(deadline)) {
		deadline = r.at
	}
	_ = c.SetReadDeadline(deadline)
	// This comes second, so that the line above cannot undo the deadline that Serve sets.
	if cutOff := s.cutOff.Load(); cutOff != nil {
		deadline = *cutOff
		if c.body.patient {
			deadline = time.Now().Add(stopGrace)
		}
		_ = c.SetReadDeadline(deadline)
	}
}

type reminder struct {
	at   time.Time
	call func() error
}

// Remind has call run once, within the first read of the body that needs the socket at or after the
// given time. The read then goes on, unless call returns an error for it to fail with. A deadline would
// not do, since net/http cannot read on in a chunked body after one.
//
// It replaces any other reminder, and a nil call cancels that. The handler must cancel a reminder
// before it answers.
func (c *Conn) Remind(at time.Time, call func() error) {
	if call == nil {
		c.reminder.Store(nil)
	} else {
		c.reminder.Store(&reminder{at: at, call: call})
	}
}

// takeReminder returns the reminder whose deadline has ended a read with err, if there is one.
func (c *Conn) takeReminder(err error) *reminder {
	r := c.reminder.Load()
	if r == nil || !errors.Is(err, os.ErrDeadlineExceeded) || time.Now().Before(r.at) || c.server.cutOff.Load() != nil {
		return nil
	}
	c.reminder.Store(nil)
	return r
}
