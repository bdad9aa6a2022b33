package harness

import (
	"bufio"
	"net"
	"sync"
)

// Sink is a TCP destination that reads lines, and can stall or go away.
type Sink struct {
	Address string

	t       T
	readers sync.WaitGroup

	mu       sync.Mutex
	receive  func(line []byte)
	resumed  *sync.Cond
	stalled  bool
	listener net.Listener
	conns    map[net.Conn]bool
}

// NewSink listens on loopback. receive, such as [Oracle.Observe], gets each whole line without its
// newline, one at a time.
func NewSink(t T, receive func(line []byte)) *Sink {
	t.Helper()
	s := &Sink{Address: Address(t), t: t, receive: receive, conns: map[net.Conn]bool{}}
	s.resumed = sync.NewCond(&s.mu)
	s.Listen()
	t.Cleanup(s.Close)
	return s
}

// Listen brings a closed sink back at the same address.
func (s *Sink) Listen() {
	s.t.Helper()
	listener, err := net.Listen("tcp", s.Address)
	if err != nil {
		s.t.Fatalf("%v", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listener = listener
	s.readers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.mu.Lock()
			s.conns[conn] = true
			if s.listener != listener {
				_ = conn.Close()
			}
			s.mu.Unlock()
			s.readers.Go(func() { s.read(conn) })
		}
	})
}

func (s *Sink) read(conn net.Conn) {
	defer conn.Close()
	reader := bufio.NewReaderSize(conn, 16<<10)
	var long []byte
	for {
		line, err := reader.ReadSlice('\n')
		if err == bufio.ErrBufferFull || len(long) > 0 { //nolint:errorlint // it is returned bare
			long = append(long, line...)
			line = long
		}
		if err == bufio.ErrBufferFull { //nolint:errorlint // as above
			continue
		}
		s.mu.Lock()
		for s.stalled && s.listener != nil {
			s.resumed.Wait()
		}
		if err != nil {
			delete(s.conns, conn)
			s.mu.Unlock()
			return
		}
		s.receive(line[:len(line)-1])
		s.mu.Unlock()
		long = long[:0]
	}
}

// Stall stops reading, and keeps the connections.
func (s *Sink) Stall() { s.setStalled(true) }

// Resume reads again.
func (s *Sink) Resume() { s.setStalled(false) }

func (s *Sink) setStalled(stalled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stalled = stalled
	s.resumed.Broadcast()
}

// Connections returns how many are open and not yet read to their end.
func (s *Sink) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

// Close drops the connections, with what they had not read, and refuses new ones.
func (s *Sink) Close() {
	s.mu.Lock()
	if s.listener != nil {
		_ = s.listener.Close()
	}
	s.listener = nil
	for conn := range s.conns {
		_ = conn.Close()
	}
	s.resumed.Broadcast()
	s.mu.Unlock()
	s.readers.Wait()
}
