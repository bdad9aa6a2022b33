// Package udp is the input that reads events from datagrams.
//
// Its senders cannot be slowed. Under pressure it stops reading like any other input, so the
// kernel's buffer rides out a short stall, and what the kernel then drops is counted.
package udp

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
	"github.com/pipeline/pipeline/inputs/internal/spool"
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

	overflowReason   = "RECEIVE_BUFFER_FULL"
	overflowInterval = time.Second
)

type settings struct {
	Listen        string   `toml:"listen" required:"true" help:"Where to listen, as host:port. Without a host, on every address."`
	ReceiveBuffer sdk.Size `toml:"receive_buffer" default:"4MiB" help:"The kernel's buffer, which is outside memory.limit. Datagrams that find it full are lost, and counted. 0 keeps the kernel's default."`
	codec.Settings
}

// Resources declares the listener.
func (s settings) Resources() []sdk.Resource {
	return []sdk.Resource{{Kind: sdk.UDPListener, Name: s.Listen, Key: "listen"}}
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("udp", "Reads events from UDP datagrams. Their senders cannot be slowed, so losses under pressure are counted.",
		func(s settings) (sdk.Input, error) {
			format, err := s.Format()
			if err = errors.Join(socket.CheckListener(s.Listen, s.ReceiveBuffer), err); err != nil {
				return nil, err
			}
			return &input{settings: s, format: format}, nil
		})
}

type input struct {
	settings settings
	format   *codec.Format

	env     sdk.Env
	conn    *net.UDPConn
	raw     syscall.RawConn
	granted int    // the size of the kernel's buffer, by its own count
	counted uint32 // of the datagrams that the kernel has dropped
}

func (in *input) Open(ctx context.Context, env sdk.Env) error {
	in.env = env
	in.format = in.format.Within(env)
	conn, err := new(net.ListenConfig).ListenPacket(ctx, "udp", in.settings.Listen)
	if err != nil {
		return socket.ListenError(in.settings.Listen, err)
	}
	in.conn = conn.(*net.UDPConn)
	in.raw, err = in.conn.SyscallConn()
	if err == nil {
		err = socket.Control(in.raw, in.sizeBuffer)
	}
	if err != nil {
		return errors.Join(err, conn.Close())
	}
	env.Log.Info("listening", "address", conn.LocalAddr().String())
	return nil
}

func (in *input) sizeBuffer(fd int) (err error) {
	if err = socket.SetReceiveBuffer(fd, int(in.settings.ReceiveBuffer)); err != nil {
		return err
	}
	in.granted, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
	if size := sdk.Size(in.granted / bufferFactor); err == nil && size < in.settings.ReceiveBuffer {
		in.env.Log.Warn("the kernel grants less than receive_buffer, so bursts are lost sooner; raise the sysctl net.core.rmem_max",
			"receive_buffer", in.settings.ReceiveBuffer.String(), "granted", size.String())
	}
	return err
}

func (in *input) Close() error { return in.conn.Close() }

func (in *input) Run(ctx context.Context, s sdk.Sink) error {
	sink := s.(intake.Sink)
	defer in.watchOverflow(sink)()
	defer context.AfterFunc(ctx, func() { _ = in.conn.SetReadDeadline(time.Unix(1, 0)) })()
	r := &reader{input: in, sink: sink, feed: codec.NewFeed(sink.Draining(), sink), remaining: in.granted + slotSize}
	r.decoder = in.format.NewDecoder(r.feed, spool.New(in.env))
	defer r.decoder.Close()

	var failure error
	// The callback runs at once, and then whenever the socket becomes readable.
	err := in.raw.Read(func(fd uintptr) bool {
		failure = r.readAll(ctx, int(fd))
		return failure != nil || ctx.Err() != nil
	})
	switch {
	case failure != nil:
		return failure
	case ctx.Err() == nil:
		return err
	}
	return socket.Control(in.raw, func(fd int) error { return r.readAll(ctx, fd) })
}

// watchOverflow counts the kernel's drops until the function that it returns is called. It has a
// goroutine of its own because they happen while the reader waits.
func (in *input) watchOverflow(sink intake.Sink) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks, last := time.Tick(overflowInterval), false; !last; {
			select {
			case <-ticks:
			case <-stopping:
				last = true
			}
			_ = in.raw.Control(func(fd uintptr) { // the socket is open until Run has returned
				if dropped, ok := overflowed(int(fd)); ok && dropped != in.counted {
					sink.Dropped(overflowReason, int(dropped-in.counted))
					in.counted = dropped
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
	*input
	sink    intake.Sink
	feed    *codec.Feed
	decoder *codec.Decoder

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
		size := r.decode(r.datagrams[:n])
		if stopping {
			r.remaining -= size + n*datagramCost
		}
		if err := r.feed.Err(); err != nil {
			return fmt.Errorf("datagrams that were received found no room: %w", err)
		}
	}
	return nil
}

func (r *reader) decode(datagrams []datagram) (size int) {
	now := time.Now()
	for i, d := range datagrams {
		if i == 0 || d.peer != r.peer {
			if d.peer != r.peer {
				r.peer = d.peer
				r.metadata = socket.AppendMetadata(r.metadata[:0], r.env.Name, d.peer, "")
			}
			r.feed.SetContext(now, r.metadata)
		}
		r.decoder.Datagram(d.payload)
		size += len(d.payload)
	}
	r.decoder.Problems().Report(r.sink, r.env.Log)
	return size
}
