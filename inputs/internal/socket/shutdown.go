package socket

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// maxBacklog ends the last round of accepting, should senders keep connecting.
const maxBacklog = 1 << 13

// drain emits what the kernel has received, on connections accepted or not. backlogSince is when the
// backlog was last empty.
func (s *Server) drain(backlogSince time.Time) error {
	deadline := s.sink.Draining()
	s.drainStart = time.Now()
	s.draining.Store(true)
	s.onEachShard((*shard).startDraining)
	s.drainBacklog(deadline, backlogSince)
	s.awaitConnections(deadline.Done())
	s.onEachShard((*shard).abandon)
	s.awaitConnections(nil) // those in a handshake, which abandon has interrupted
	if n := s.abandoned.Load(); n > 0 {
		return fmt.Errorf("the shutdown deadline passed with %s received and not yet read", sdk.Size(n))
	}
	return nil
}

// awaitConnections waits until all are closed, or giveUp is.
func (s *Server) awaitConnections(giveUp <-chan struct{}) {
	for s.connections.Load() > 0 {
		select {
		case <-s.connClosed:
		case <-giveUp:
			return
		}
	}
}

// drainBacklog accepts the pending connections and stops listening as soon as it can, so that senders
// are refused rather than taken on for a moment. It then serves them as memory allows.
func (s *Server) drainBacklog(deadline context.Context, since time.Time) {
	var pending []accepted // each holds a descriptor, and nothing else yet
	servePending := func() {
		for _, a := range pending {
			if s.waitFor(deadline, s.takeSlot) {
				s.serve(a, since)
				continue
			}
			s.abandoned.Add(int64(Unread(a.fd)))
			_ = unix.Close(a.fd)
			s.env.Descriptors.Release(1)
		}
		pending = nil
	}
	for range maxBacklog {
		if refusal := s.env.Descriptors.Take(1, accounting.Plain); refusal != nil {
			servePending() // so that they close, and give theirs back
			if !s.waitFor(deadline, s.takeDescriptor) {
				break
			}
		}
		a, err := s.listener.accept()
		if err != nil {
			s.env.Descriptors.Release(1)
			break
		}
		pending = append(pending, a)
	}
	s.listener.close()
	servePending()
}

// onEachShard runs task for each shard, on its loop, and waits for them all.
func (s *Server) onEachShard(task func(*shard)) {
	var done sync.WaitGroup
	for _, shard := range s.shards {
		done.Add(1)
		shard.loop.post(func() {
			defer done.Done()
			task(shard)
		})
	}
	done.Wait()
}

func (s *shard) startDraining() {
	for c := range s.conns {
		c.startDraining()
	}
}

// abandon emits the last batch, and closes the connections that the shutdown deadline has overtaken.
func (s *shard) abandon() {
	s.server.abandoned.Add(int64(len(s.unread)))
	s.dropCurrent()
	s.emit()
	for c := range s.conns {
		s.server.abandoned.Add(int64(c.raw.unread()))
		c.Close()
	}
}
