package stdout

import (
	"bytes"
	"context"
	"io"
)

// pieceSize is what a pipe holds by default.
const pieceSize = 64 << 10

// console lets outputs take turns at a blocking descriptor, and give up on it.
//
// A blocked write cannot be interrupted, and making the descriptor non-blocking would change it for
// every process that shares it. So a goroutine writes a copy, and is left behind if need be.
type console struct {
	w    io.Writer
	busy chan struct{} // full during a turn, and until the write that it left behind returns

	// These belong to whoever filled busy.
	piece   []byte
	midLine bool
}

func newConsole(w io.Writer) *console { return &console{w: w, busy: make(chan struct{}, 1)} }

// turn is one delivery's sole use of the console, which keeps the lines of outputs apart.
type turn struct {
	*console
	ctx       context.Context
	written   chan error
	abandoned bool
}

func (c *console) take(ctx context.Context) (*turn, error) {
	select {
	case c.busy <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	t := &turn{console: c, ctx: ctx, written: make(chan error, 1)}
	if c.midLine { // the last turn broke off
		if _, err := t.Write([]byte{'\n'}); err != nil {
			t.end()
			return nil, err
		}
	}
	return t, nil
}

func (t *turn) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		piece := p[done:min(done+pieceSize, len(p))]
		if end := bytes.LastIndexByte(piece, '\n'); end >= 0 {
			piece = piece[:end+1]
		}
		t.piece = append(t.piece[:0], piece...)
		go t.writePiece()
		select {
		case err := <-t.written:
			if err != nil {
				return done, err
			}
		case <-t.ctx.Done():
			t.abandoned = true
			return done, context.Cause(t.ctx)
		}
		done += len(piece)
	}
	return len(p), nil
}

func (t *turn) writePiece() {
	n, err := t.w.Write(t.piece)
	if n > 0 {
		t.midLine = t.piece[n-1] != '\n'
	}
	t.written <- err
}

func (t *turn) end() {
	if !t.abandoned {
		<-t.busy
		return
	}
	go func() {
		<-t.written
		<-t.busy
	}()
}
