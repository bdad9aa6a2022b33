// Package stdin is the input that reads the daemon's standard input.
package stdin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/socket"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	codec.StreamSettings
}

// Resources declares standard input, which only one input can read.
func (settings) Resources() []sdk.Resource {
	return []sdk.Resource{{Kind: sdk.Exclusive, Name: "stdin"}}
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("stdin", "Reads standard input, and ends when that does.",
		func(s settings) (sdk.Input, error) {
			format, err := s.Format()
			if err != nil {
				return nil, err
			}
			return &input{format: format, file: os.Stdin}, nil
		})
}

type input struct {
	format *codec.Format
	file   *os.File
	env    sdk.Env
}

func (in *input) Open(_ context.Context, env sdk.Env) error {
	in.env = env
	in.format = in.format.Within(env)
	return nil
}

func (in *input) Run(ctx context.Context, s sdk.Sink) error {
	sink, env := s.(intake.Sink), in.env
	source, err := newSource(ctx, in.file)
	if err != nil {
		return err
	}
	defer source.close()
	// One stream overdraws by this buffer, and by its unfinished event if the scratch file is full.
	buffer, _ := env.Memory.Alloc(env.Memory.BufferSize()/4*3, accounting.Pinned|accounting.Overdraft)
	defer buffer.Free()
	feed := codec.NewFeed(sink.Draining(), sink)
	decoder := in.format.NewDecoder(feed, spool.New(env))
	defer decoder.Close()
	metadata := append(event.Text(env.Name).AppendJSON([]byte(`{"input":`)), '}')

	var timeout time.Duration
	for {
		n, err := source.read(buffer.Bytes(), timeout)
		feed.SetContext(time.Now(), metadata)
		switch {
		case errors.Is(err, io.EOF):
			decoder.Finish()
		case err != nil:
			decoder.Interrupt()
		case n == 0:
			decoder.Flush()
			timeout = 0
		default:
			decoder.Decode(buffer.Bytes()[:n])
			timeout = in.format.FlushAfter()
		}
		feed.Emit(nil)
		decoder.Problems().Report(sink, env.Log)
		switch {
		case feed.Err() != nil:
			return fmt.Errorf("there was no memory for the last data read from standard input: %w", feed.Err())
		case errors.Is(err, io.EOF), errors.Is(err, errStopped):
			return nil
		case err != nil:
			// Reading again would fail again, as for a folder or a descriptor that is only for writing.
			return fmt.Errorf("%w: standard input: %w", intake.ErrUnreadable, err)
		}
	}
}

var errStopped = errors.New("the input was stopped")

// source is a file whose reads end with a context. It waits in poll, because making standard input
// non-blocking would change it for the shell that shares it.
type source struct {
	fd    int
	ended *os.File // readable once the context ends
	close func()

	stream    bool // it is not a regular file, so what is left unread is lost
	stopping  bool
	remaining int // once stopping, how much of what the kernel then held is yet to be read
}

func newSource(ctx context.Context, file *os.File) (*source, error) {
	ended, end, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("watching standard input: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = end.Close() })
	info, err := file.Stat()
	stream := err == nil && !info.Mode().IsRegular()
	return &source{fd: int(file.Fd()), ended: ended, stream: stream, close: func() {
		stop()
		_ = end.Close()
		_ = ended.Close()
	}}, nil
}

// read returns 0 and no error if nothing came within a timeout other than 0, io.EOF at the end of
// the file, and errStopped once the context has ended and what a pipe held by then has been read.
func (s *source) read(buffer []byte, timeout time.Duration) (int, error) {
	milliseconds := -1
	if timeout > 0 {
		milliseconds = int(timeout.Milliseconds()) + 1
	}
	for {
		watched := []unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}, {Fd: int32(s.ended.Fd()), Events: unix.POLLIN}}
		n, err := unix.Poll(watched, milliseconds)
		switch {
		case err != nil:
		case watched[1].Revents != 0:
			return s.readRemaining(buffer, watched[0].Revents)
		case n == 0:
			return 0, nil
		default:
			n, err = unix.Read(s.fd, buffer)
			if n > 0 {
				return n, nil
			} else if err == nil {
				return 0, io.EOF
			}
		}
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN) {
			return 0, err
		}
	}
}

// readRemaining is read after the context has ended, given what poll said of the file.
func (s *source) readRemaining(buffer []byte, events int16) (int, error) {
	if s.stream && !s.stopping {
		s.stopping = true
		s.remaining = socket.Unread(s.fd)
	}
	if s.remaining > 0 {
		if n, _ := unix.Read(s.fd, buffer[:min(len(buffer), s.remaining)]); n > 0 {
			s.remaining -= n
			return n, nil
		}
	}
	if events&unix.POLLHUP != 0 && socket.Unread(s.fd) == 0 {
		return 0, io.EOF
	}
	return 0, errStopped
}
