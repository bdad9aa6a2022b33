//go:build soak

package soak

import (
	"io"
	"net"
	"sync"
	"time"
)

// crowd opens many connections to a drawn pipeline, each with the first half of a line of the given
// size, and holds them for a while. It then finishes the lines, which must all arrive.
func (s *soak) crowd(connections, size int) {
	address := s.addresses[drawnPipelines[s.random.IntN(len(drawnPipelines))]+" crowd"]
	life := s.life.Load()
	finish := make(chan struct{})
	for range connections {
		s.crowds.Go(func() {
			conn, err := net.DialTimeout("tcp", address, recovery)
			if err != nil {
				return
			}
			defer conn.Close()
			line, expect := s.oracle.Lines(s.newStream("crowd"), 1, size)
			_, _ = conn.Write(line[:len(line)-1]) // if this fails, so does the next
			<-finish
			if _, err := conn.Write([]byte("\n")); err != nil {
				return
			}
			_ = conn.(*net.TCPConn).CloseWrite() // if this fails, so does the read
			if _, err := conn.Read(make([]byte, 1)); err == io.EOF {
				life.vouch([]func(){expect})
				s.crowdServed.Add(1)
			}
		})
	}
	s.pause(12 * time.Second)
	close(finish)
}

// crowdGone returns a test of whether the daemon has read every connection of a crowd to its end.
func crowdGone(crowds *sync.WaitGroup) func() bool {
	gone := make(chan struct{})
	go func() {
		crowds.Wait()
		close(gone)
	}()
	return func() bool {
		select {
		case <-gone:
			return true
		default:
			return false
		}
	}
}
