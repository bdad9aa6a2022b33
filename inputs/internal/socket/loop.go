package socket

import (
	"errors"
	"fmt"
	"runtime"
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
)

// shared holds the process's loops, which run for as long as any server does.
var shared struct {
	sync.Mutex
	users int
	loops []*loop
}

func acquireLoops() ([]*loop, error) {
	shared.Lock()
	defer shared.Unlock()
	// Half the processors are left to filters and outputs.
	for shared.users == 0 && len(shared.loops) < min(max(runtime.GOMAXPROCS(0)/2, 1), maxLoops) {
		l, err := startLoop()
		if err != nil {
			stopLoops()
			return nil, fmt.Errorf("starting an event loop: %w", err)
		}
		shared.loops = append(shared.loops, l)
	}
	shared.users++
	return shared.loops, nil
}

func releaseLoops() {
	shared.Lock()
	defer shared.Unlock()
	shared.users--
	if shared.users == 0 {
		stopLoops()
	}
}

func stopLoops() {
	for _, l := range shared.loops {
		l.stop()
	}
	shared.loops = nil
}

// loop is a goroutine that waits for connections to have data, and gives their lanes turns.
type loop struct {
	poller *netpoll.Poller
	// bell is a pipe that holds a byte while the loop is busy. Being level-triggered, it makes the
	// poller call back once in each round, and lets it sleep when there is nothing to do.
	bell   [2]int
	ended  chan struct{}
	posted chan struct{} // ends a doze

	mu      sync.RWMutex
	stopped bool

	// These belong to the loop's goroutine.
	conns    map[int]*Conn
	due      []*lane
	rung     bool
	pausedAt time.Time // when a lane last paused
	buffer   [readSize]byte
}

func startLoop() (*loop, error) {
	poller, err := netpoll.OpenPoller()
	if err != nil {
		return nil, err
	}
	l := &loop{poller: poller, ended: make(chan struct{}), posted: make(chan struct{}, 1), conns: map[int]*Conn{}}
	syscall.ForkLock.RLock()
	err = unix.Pipe(l.bell[:])
	if err == nil {
		unix.CloseOnExec(l.bell[0])
		unix.CloseOnExec(l.bell[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, errors.Join(err, poller.Close())
	}
	if err := poller.AddRead(&netpoll.PollAttachment{FD: l.bell[0]}, false); err != nil {
		return nil, errors.Join(err, l.close())
	}
	go func() {
		defer close(l.ended)
		if err := poller.Polling(l.notice); !errors.Is(err, gneterrors.ErrEngineShutdown) {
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
	return errors.Join(unix.Close(l.bell[0]), unix.Close(l.bell[1]), l.poller.Close())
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
	l.conns[c.wire.fd] = c
	return l.poller.AddRead(&netpoll.PollAttachment{FD: c.wire.fd}, true)
}

func (l *loop) notice(fd int, _ netpoll.IOEvent, _ netpoll.IOFlags) error {
	if fd == l.bell[0] {
		l.round()
	} else if c := l.conns[fd]; c != nil {
		c.markReady()
	}
	return nil
}

// schedule gives a lane a turn in each round until it has nothing to do.
func (l *loop) schedule(lane *lane) {
	if lane.due || lane.paused {
		return
	}
	if !l.rung {
		l.rung = true
		_, _ = unix.Write(l.bell[1], []byte{0}) // the pipe is empty, so this cannot fail
	}
	lane.due, l.due = true, append(l.due, lane)
}

// round gives each lane that is due a turn. A turn schedules no other lane.
func (l *loop) round() {
	l.due = slices.DeleteFunc(l.due, func(lane *lane) bool {
		lane.due = lane.turn()
		return !lane.due
	})
	if len(l.due) == 0 && !l.doze() {
		l.rung = false
		_, _ = unix.Read(l.bell[0], l.buffer[:1])
	}
}

// doze waits a moment in place of the poller, if a lane has paused lately. The poller sleeps in a
// system call, where the Go runtime leaves it a processor for up to 10 ms, and a short pause means
// that the workers need them all.
func (l *loop) doze() bool {
	const shortPause, moment = 250 * time.Millisecond, time.Millisecond
	if time.Since(l.pausedAt) > shortPause {
		return false
	}
	select {
	case <-l.posted:
	case <-time.After(moment):
	}
	return true
}
