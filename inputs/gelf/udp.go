package gelf

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/netip"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
)

// The reasons for which messages are counted as dropped.
const (
	malformed  = "MALFORMED"
	oversized  = "OVERSIZED"
	incomplete = "INCOMPLETE"
)

const (
	pieceSize = 8 << 10
	// inflaterCharge covers the window and the tables of both formats, and two buffers.
	inflaterCharge = 2*48<<10 + 2*pieceSize
)

func (in *input) runUDP(ctx context.Context, sink intake.Sink) error {
	feed := codec.NewFeed(sink.Draining(), sink)
	d := in.newDatagrams(feed, sink)
	defer d.close()
	var ticking sync.WaitGroup
	defer ticking.Wait()
	stop := make(chan struct{})
	defer close(stop)
	ticking.Go(func() { d.tickUntil(stop) })
	return in.udp.Run(ctx, sink, feed, d.decode)
}

// keepRunningUDP does what the engine does for an input that fails: it runs it again.
func (in *input) keepRunningUDP(ctx context.Context, sink intake.Sink) error {
	for {
		err := in.runUDP(ctx, sink)
		if ctx.Err() != nil {
			return err
		}
		in.env.Log.Error("reading datagrams failed, and is tried again", "error", err)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// datagrams turns datagrams into events.
type datagrams struct {
	to     codec.Target
	sink   intake.Sink
	memory *accounting.Account

	mu       sync.Mutex // held for each datagram, also while that waits for room
	chunks   reassembler
	message  message
	inflater *inflater // from the first compressed message on
}

type inflater struct {
	source *bufio.Reader
	gzip   gzip.Reader
	zlib   io.ReadCloser
	piece  [pieceSize]byte
}

func (in *input) newDatagrams(to codec.Target, sink intake.Sink) *datagrams {
	lost := func() { sink.Dropped(incomplete, 1) }
	return &datagrams{to: to, sink: sink, memory: in.env.Memory,
		chunks: newReassembler(in.env.Memory, lost), message: in.newMessage(spool.New(in.env).NewFrame())}
}

func (d *datagrams) close() {
	d.chunks.dropAll()
	d.message.Reset()
	if d.inflater != nil {
		d.memory.Release(inflaterCharge, accounting.Pinned)
	}
}

// tickUntil ages unfinished messages, but not during a pause, when their chunks may be waiting in the kernel.
func (d *datagrams) tickUntil(stop <-chan struct{}) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-stop:
			return
		case <-ticks:
		}
		d.mu.Lock()
		d.chunks.tick()
		d.mu.Unlock()
	}
}

func (d *datagrams) decode(payload []byte, peer netip.AddrPort) {
	d.mu.Lock()
	defer d.mu.Unlock()
	parts := [][]byte{payload}
	if isChunk(payload) {
		whole, err := d.chunks.add(payload, peer.Addr())
		if err != nil {
			d.sink.Dropped(malformed, 1)
		}
		if whole == nil {
			return
		}
		defer d.chunks.remove(whole)
		parts = whole.chunks
	}
	err := d.collect(parts)
	switch {
	case errors.Is(err, errOversized):
		d.sink.Dropped(oversized, 1)
	case err != nil:
		d.sink.Dropped(malformed, 1)
	default:
		d.message.deliver(d.to, d.sink) // without room the shutdown deadline has passed, which the feed reports
	}
	d.message.Reset()
}

var errOversized = errors.New("a message decompresses to more than max_event_size")

// collect makes the message of its parts, inflated if need be.
func (d *datagrams) collect(parts [][]byte) error {
	var start []byte
	for i := 0; i < len(parts) && len(start) < 2; i++ {
		start = append(start, parts[i][:min(len(parts[i]), 2)]...)
	}
	isGzip := bytes.HasPrefix(start, []byte{0x1f, 0x8b})
	isZlib := len(start) >= 2 && start[0]&0x8f == 8 && (int(start[0])<<8|int(start[1]))%31 == 0 // RFC 1950, section 2.2
	if isGzip || isZlib {
		return d.inflate(parts, isGzip)
	}
	last := len(parts) - 1
	for _, part := range parts[:last] {
		d.message.Add(part)
	}
	d.message.End(parts[last])
	return nil
}

func (d *datagrams) inflate(parts [][]byte, isGzip bool) error {
	if d.inflater == nil {
		_ = d.memory.Reserve(inflaterCharge, accounting.Pinned|accounting.Overdraft) // once for the input
		d.inflater = &inflater{source: bufio.NewReaderSize(nil, pieceSize)}
	}
	z := d.inflater
	defer z.source.Reset(nil)
	text, err := z.open(parts, isGzip)
	for err == nil {
		var n int
		n, err = text.Read(z.piece[:])
		d.message.Add(z.piece[:n])
		if d.message.Partial() {
			return errOversized
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}

func (z *inflater) open(parts [][]byte, isGzip bool) (text io.Reader, err error) {
	readers := make([]io.Reader, len(parts))
	for i, part := range parts {
		readers[i] = bytes.NewReader(part)
	}
	z.source.Reset(io.MultiReader(readers...))
	switch {
	case isGzip:
		return &z.gzip, z.gzip.Reset(z.source)
	case z.zlib == nil:
		z.zlib, err = zlib.NewReader(z.source)
		return z.zlib, err
	}
	return z.zlib, z.zlib.(zlib.Resetter).Reset(z.source, nil)
}
