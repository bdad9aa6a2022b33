package httpserver

import (
	"net/http"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
)

const (
	// coveredHeader is how much of a request's header the charge for its connection or stream covers.
	coveredHeader = 1536
	// headerLineCost is what a line takes in the parsed header, beside its text.
	headerLineCost = 64
	// targetCopies allows for a request's target as it came, unescaped, and in a handler's metadata.
	targetCopies = 4
)

// headerCost returns the memory that a request's header holds, beyond coveredHeader.
func headerCost(r *http.Request) int {
	size := targetCopies*len(r.RequestURI) + len(r.Host)
	for name, values := range r.Header {
		for _, value := range values {
			size += headerLineCost + len(name) + len(value)
		}
	}
	size += size / 4 // the allocator rounds up
	return max(size-coveredHeader, 0)
}

// handle calls the handler, with a long header charged for as long as that runs.
func (s *Server) handle(w http.ResponseWriter, r *http.Request, c *Conn, handler Handler) {
	if cost := headerCost(r); cost > 0 {
		if !s.pin(cost) && !s.awaitPin(c, cost) {
			c.GiveWay()
			s.refuseForMemory(w, c, "open connections and their requests' headers have reached their memory limit; raise memory.limit")
			return
		}
		defer s.memory.Release(cost, accounting.Pinned)
	}
	handler(w, r, c)
}

// pin charges memory that a request holds, and reports whether it fits.
func (s *Server) pin(size int) bool {
	refusal := s.memory.Reserve(size, accounting.Pinned)
	for refusal != nil && s.Reclaim != nil && s.Reclaim() {
		refusal = s.memory.Reserve(size, accounting.Pinned)
	}
	return refusal == nil
}

// awaitPin repeats [Server.pin] for up to HeaderWait. In a burst, connections are accepted before their
// headers are seen, and may take the room that those need. The gate accepts no more until it has its
// margin again, so what finished requests free goes to those that wait here.
func (s *Server) awaitPin(c *Conn, size int) bool {
	const interval = 20 * time.Millisecond
	s.waitingHeaders.Add(1)
	defer s.waitingHeaders.Add(-1)
	for end := time.Now().Add(s.HeaderWait); time.Now().Before(end); {
		time.Sleep(interval)
		if s.cutOff.Load() != nil || c.dropped.Load() {
			return false
		}
		if s.pin(size) {
			return true
		}
	}
	return false
}

// HasWaitingHeader reports whether a request is waiting for the memory that its header needs.
func (s *Server) HasWaitingHeader() bool { return s.waitingHeaders.Load() > 0 }

// refuseForMemory answers a request for which [Server.pin] has failed.
func (s *Server) refuseForMemory(w http.ResponseWriter, c *Conn, detail string) {
	if s.Refused != nil {
		s.Refused(&accounting.Refusal{Reason: accounting.InputPressure, Detail: detail})
	}
	c.Refuse(w, &Refusal{Status: http.StatusTooManyRequests, Reason: accounting.InputPressure, Message: detail})
}
