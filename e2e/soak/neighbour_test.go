//go:build soak

package soak

import (
	"context"
	"net/http"
	"time"
)

// longestWait is how long the healthy pipeline may go without a delivery, whatever the others suffer.
const longestWait = 8 * time.Second

// watchNeighbour sends a few small events at a time through the pipeline that no fault is aimed at,
// each time on a new connection, and fails the soak if they stop coming through.
func (s *soak) watchNeighbour(ctx context.Context) {
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	served, lastLife := time.Now(), s.life.Load()
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		// A request that timed out may still be delivered after the next one, so each is a stream.
		status, _ := s.oracle.Post(client, "http://"+s.addresses["neighbour"], s.newStream("neighbour"), 10, 200)
		life := s.life.Load()
		if life != lastLife || life.ended() { // it cannot be served while the daemon restarts
			served, lastLife = time.Now(), life
		}
		waited := time.Since(served)
		s.neighbourWait = max(s.neighbourWait, waited)
		if waited > longestWait {
			s.t.Errorf("the healthy pipeline has delivered nothing for %v\n%s", waited, s.status())
			return
		}
		if status == http.StatusOK {
			served = time.Now()
		}
	}
}
