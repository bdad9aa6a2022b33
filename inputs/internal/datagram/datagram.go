// Package datagram reads a UDP socket for an input.
//
// Its senders cannot be slowed. Under pressure it stops reading like any other input, so the
// kernel's buffer rides out a short stall, and what the kernel then drops is counted.
package datagram

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// slotSize holds the largest datagram.
	slotSize = 64 << 10
	// maxSlots is the most datagrams that one system call reads.
	maxSlots = 16
	// datagramCost is less than the kernel charges its buffer for each datagram, beyond the payload.
	datagramCost = 16

	overflowInterval = time.Second
)

// Overflow is the reason for which the datagrams that the kernel drops are counted.
const Overflow = "RECEIVE_BUFFER_FULL"

// Listener is a bound socket.
type Listener struct {
	env     sdk.Env
	conn    *net.UDPConn
	raw     syscall.RawConn
	wanted  sdk.Size // receive_buffer
	granted int      // the size of the kernel's buffer, by its own count
	counted uint32   // of the datagrams that the kernel has dropped
}

// Listen binds an address. A receiveBuffer of 0 keeps the kernel's default.
func Listen(ctx context.Context, env sdk.Env, address string, receiveBuffer sdk.Size) (*Listener, error) {
	conn, err := new(net.ListenConfig).ListenPacket(ctx, "udp", address)
	if err != nil {
		return nil, socket.ListenError(address, err)
	}
	l := &Listener{env: env, conn: conn.(*net.UDPConn), wanted: receiveBuffer}
	l.raw, err = l.conn.SyscallConn()
	if err == nil {
		err = socket.Control(l.raw, l.sizeBuffer)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	env.Log.Info("listening", "address", conn.LocalAddr().String())
	return l, nil
}

func (l *Listener) sizeBuffer(fd int) (err error) {
	if err = socket.SetReceiveBuffer(fd, int(l.wanted)); err != nil {
		return err
	}
	l.granted, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
	if size := sdk.Size(l.granted / bufferFactor); err == nil && size < l.wanted {
		l.env.Log.Warn("the kernel grants less than receive_buffer, so bursts are lost sooner; raise the sysctl net.core.rmem_max",
			"receive_buffer", l.wanted.String(), "granted", size.String())
	}
	return err
}

// Addr returns the address that is bound.
func (l *Listener) Addr() net.Addr { return l.conn.LocalAddr() }

// Close releases the address.
func (l *Listener) Close() error { return l.conn.Close() }

// Run reads until ctx ends, and then what the kernel still holds. decode appends a datagram's events to
// feed, whose context is that datagram's. The payload is valid during the call.
func (l *Listener) Run(ctx context.Context, sink intake.Sink, feed *codec.Feed, decode func(payload []byte, peer netip.AddrPort)) error {
	defer l.watchOverflow(sink)()
	defer context.AfterFunc(ctx, func() { _ = l.conn.SetReadDeadline(time.Unix(1, 0)) })()
	r := &reader{Listener: l, feed: feed, decode: decode, remaining: l.granted + slotSize}

	var failure error
	// The callback runs at once, and then whenever the socket becomes readable.
	err := l.raw.Read(func(fd uintptr) bool {
		failure = r.readAll(ctx, int(fd))
		return failure != nil || ctx.Err() != nil
	})
	switch {
	case failure != nil:
		return failure
	case ctx.Err() == nil:
		return err
	}
	return socket.Control(l.raw, func(fd int) error { return r.readAll(ctx, fd) })
}

// watchOverflow counts the kernel's drops until the function that it returns is called. It has a
// goroutine of its own because they happen while the reader waits.
func (l *Listener) watchOverflow(sink intake.Sink) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks, last := time.Tick(overflowInterval), false; !last; {
			select {
			case <-ticks:
			case <-stopping:
				last = true
			}
			_ = l.raw.Control(func(fd uintptr) { // the socket is open until Run has returned
				if dropped, ok := overflowed(int(fd)); ok && dropped != l.counted {
					sink.Dropped(Overflow, int(dropped-l.counted))
					l.counted = dropped
				}
			})
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

type datagram struct {
	payload []byte
	peer    netip.AddrPort
}

// reader is the state of one Run.
type reader struct {
	*Listener
	feed   *codec.Feed
	decode func([]byte, netip.AddrPort)

	receiver  receiver
	datagrams [maxSlots]datagram
	peer      netip.AddrPort
	metadata  []byte // of peer
	// remaining is how much more to read at shutdown. The kernel's buffer cannot have held more, so senders
	// that never stop cannot keep the daemon from doing so.
	remaining int
}

// readAll reads until the socket is empty. It holds memory only meanwhile.
func (r *reader) readAll(ctx context.Context, fd int) error {
	slots := min(max(int(r.env.Memory.Usage().Floor/4/slotSize), 1), maxSlots)
	buffer, refusal := r.env.Memory.Alloc(slots*slotSize, accounting.Pinned)
	if refusal != nil {
		// Waiting would lose datagrams to connections that may never close, so one slot is overdrawn.
		slots = 1
		buffer, _ = r.env.Memory.Alloc(slotSize, accounting.Pinned|accounting.Overdraft)
	}
	defer buffer.Free()
	defer r.feed.Emit(nil)
	for r.remaining > 0 {
		stopping := ctx.Err() != nil
		n, err := r.receiver.receive(fd, buffer.Bytes(), r.datagrams[:slots])
		switch {
		case errors.Is(err, unix.EAGAIN):
			return nil
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return fmt.Errorf("reading datagrams: %w", err)
		}
		size := r.decodeAll(r.datagrams[:n])
		if stopping {
			r.remaining -= size + n*datagramCost
		}
		if err := r.feed.Err(); err != nil {
			return fmt.Errorf("there was no memory for datagrams that were already received: %w", err)
		}
	}
	return nil
}

func (r *reader) decodeAll(datagrams []datagram) (size int) {
	now := time.Now()
	for i, d := range datagrams {
		if i == 0 || d.peer != r.peer {
			if d.peer != r.peer {
				r.peer = d.peer
				r.metadata = socket.AppendMetadata(r.metadata[:0], r.env.Name, d.peer, "")
			}
			r.feed.SetContext(now, r.metadata)
		}
		r.decode(d.payload, d.peer)
		size += len(d.payload)
	}
	return size
}
