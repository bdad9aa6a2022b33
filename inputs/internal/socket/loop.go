package socket

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	gneterrors "github.com/panjf2000/gnet/v2/pkg/errors"
	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"github.com/panjf2000/gnet/v2/pkg/queue"
	"golang.org/x/sys/unix"
)

const (
	// readSize is the most that is read from one connection before the next has its turn.
	readSize = 128 << 10
	maxLoops = 8
	// shortPause is how long after a shard has paused its loop polls instead of sleeping.
	shortPause = 250 * time.Millisecond
)

// These serve every server of the process. One-way servers have loops of their own, so that coalescing
// delays no sender that waits for an answer.
var (
	answeringLoops loopPool
	oneWayLoops    = loopPool{oneWay: true}
)

// loopPool keeps loops running for as long as it has a user.
type loopPool struct {
	oneWay bool

	mu    sync.Mutex
	users int
	loops []*loop
}

// acquire returns loops for so many processors, and starts those that do not run yet.
func (p *loopPool) acquire(processors int) ([]*loop, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wanted := min(max(processors, 1), maxLoops)
	for len(p.loops) < wanted {
		l, err := startLoop(p.oneWay)
		if err != nil {
			if p.users == 0 {
				p.stopLocked()
			}
			return nil, fmt.Errorf("starting an event loop: %w", err)
		}
		p.loops = append(p.loops, l)
	}
	p.users++
	return p.loops[:wanted], nil
}

func (p *loopPool) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users--
	if p.users == 0 {
		p.stopLocked()
	}
}

func (p *loopPool) stopLocked() {
	for _, l := range p.loops {
		l.stop()
	}
	p.loops = nil
}

// loop is a goroutine that waits for connections to have data, and gives their shards turns.
type loop struct {
	poller *netpoll.Poller
	// wakePipe holds a byte while the loop has work. The poller watches it level-triggered, so it
	// calls back once in each of its rounds, and sleeps only when the byte has been taken out.
	wakePipe [2]int
	ended    chan struct{}
	posted   chan struct{} // signalled by post, which ends the wait in sleep
	oneWay   bool

	mu      sync.RWMutex
	stopped bool

	// These belong to the loop's goroutine.
	conns      map[int]*Conn
	scheduled  []*shard
	awake      bool      // wakePipe holds its byte
	pausedAt   time.Time // when a shard last paused
	coalesced  bool      // the last round ended in a sleep of the coalescer
	coalescer  coalescer
	handshakes int // under way. Their peers do wait for answers.
	buffer     [readSize]byte
	tlsBuffer  []byte // for the records of one read. It is made when first needed.
}

func startLoop(oneWay bool) (*loop, error) {
	poller, err := netpoll.OpenPoller()
	if err != nil {
		return nil, err
	}
	l := &loop{poller: poller, ended: make(chan struct{}), posted: make(chan struct{}, 1), conns: map[int]*Conn{}, oneWay: oneWay}
	syscall.ForkLock.RLock()
	err = unix.Pipe(l.wakePipe[:])
	if err == nil {
		unix.CloseOnExec(l.wakePipe[0])
		unix.CloseOnExec(l.wakePipe[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, errors.Join(err, poller.Close())
	}
	if err := poller.AddRead(&netpoll.PollAttachment{FD: l.wakePipe[0]}, false); err != nil {
		return nil, errors.Join(err, l.close())
	}
	go func() {
		defer close(l.ended)
		if err := poller.Polling(l.onEvent); !errors.Is(err, gneterrors.ErrEngineShutdown) {
			// Only a corrupted descriptor table does this, and every input would fall silent.
			panic(fmt.Sprintf("socket: the event loop failed: %v", err))
		}
	}()
	return l, nil
}

func (l *loop) stop() {
	l.mu.Lock()
	l.stopped = true
	l.mu.Unlock()
	_ = l.poller.Trigger(queue.HighPriority, func(any) error { return gneterrors.ErrEngineShutdown }, nil)
	<-l.ended
	_ = l.close()
}

func (l *loop) close() error {
	return errors.Join(unix.Close(l.wakePipe[0]), unix.Close(l.wakePipe[1]), l.poller.Close())
}

// post runs task on the loop, after those posted before it. It never blocks.
func (l *loop) post(task func()) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if !l.stopped { // a late timer must not write to a descriptor that is now another's
		_ = l.poller.Trigger(queue.HighPriority, runTask, task)
	}
	select {
	case l.posted <- struct{}{}:
	default:
	}
}

func runTask(task any) error {
	task.(func())()
	return nil
}

func (l *loop) watch(c *Conn) error {
	l.conns[c.raw.fd] = c
	return l.poller.AddRead(&netpoll.PollAttachment{FD: c.raw.fd}, true)
}

func (l *loop) onEvent(fd int, events netpoll.IOEvent, flags netpoll.IOFlags) error {
	if fd == l.wakePipe[0] {
		l.round()
	} else if c := l.conns[fd]; c != nil {
		c.raw.mayHaveEnded = c.raw.mayHaveEnded || !isOnlyData(events, flags)
		c.markReady()
	}
	return nil
}

// schedule gives a shard a turn in each round until it has nothing to do.
func (l *loop) schedule(s *shard) {
	if s.scheduled || s.paused {
		return
	}
	if !l.awake {
		l.awake = true
		_, _ = unix.Write(l.wakePipe[1], []byte{0}) // the pipe is empty, so this cannot fail
	}
	s.scheduled = true
	l.scheduled = append(l.scheduled, s)
}

// round gives each scheduled shard a turn. A turn schedules no other shard.
func (l *loop) round() {
	if l.coalesced {
		// The poller reports the pipe ahead of the connections that became ready during the sleep. It
		// reports it again behind them.
		l.coalesced = false
		return
	}
	l.scheduled = slices.DeleteFunc(l.scheduled, func(s *shard) bool {
		s.scheduled = s.turn()
		return !s.scheduled
	})
	switch {
	case len(l.scheduled) > 0:
	case time.Since(l.pausedAt) <= shortPause:
		// The poller would sleep in a system call, where the Go runtime leaves it a processor for up
		// to 10 ms, and a short pause means that the workers need them all. So it is only polled.
		l.sleep(time.Millisecond)
	case l.coalesce():
	default:
		l.awake = false
		_, _ = unix.Read(l.wakePipe[0], l.buffer[:1])
	}
}

// coalesce lets small writes gather before the next round, if they keep coming. It reports whether it did.
func (l *loop) coalesce() bool {
	if !l.oneWay {
		return false
	}
	delay := l.coalescer.delay(time.Now())
	if delay == 0 || l.handshakes > 0 {
		return false
	}
	l.sleep(delay)
	l.coalesced = true
	return true
}

// sleep waits without watching the connections. A task that is posted ends the wait.
func (l *loop) sleep(duration time.Duration) {
	select {
	case <-l.posted:
	case <-time.After(duration):
	}
}
