// Tail is an input plugin that follows a growing file. It shows how an input is slowed down, and how
// it saves its position only once the events before it are safe, so that a crash loses none.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/serve"
)

const (
	// maxLineSize is also how much is read at once. A longer line is cut into several events.
	maxLineSize = 64 << 10
	// headSize is how much of a file's beginning identifies it.
	headSize = 256
)

func main() { serve.Input(spec()) }

type config struct {
	Path sdk.FilePath  `toml:"path" required:"true" help:"The file to follow. It need not exist yet."`
	Poll time.Duration `toml:"poll" default:"250ms" min:"1ms" help:"How often to look for more."`
}

func spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("tail", "Follows a file, one event a line.", func(c config) (sdk.Input, error) {
		return &tail{config: c}, nil
	})
}

// position is a place in one file, which is known by its beginning since names and inodes are reused.
type position struct {
	offset int64
	head   uint32 // the checksum of up to headSize bytes before offset
}

func positionIn(file *os.File, offset int64) position {
	head := make([]byte, min(offset, headSize))
	n, _ := file.ReadAt(head, 0) // a short read gives another checksum
	return position{offset, crc32.ChecksumIEEE(head[:n])}
}

type tail struct {
	config
	log   *slog.Logger
	state string   // the file that holds the safe position
	at    position // after the last line emitted
	file  *os.File // nil until the file exists
	chunk [maxLineSize]byte
}

func (t *tail) Open(_ context.Context, env sdk.Env) error {
	t.log, t.state = env.Log, filepath.Join(env.Dir, "position")
	saved, _ := os.ReadFile(t.state)
	if _, err := fmt.Sscan(string(saved), &t.at.offset, &t.at.head); err != nil || t.at.offset < 0 {
		t.at = position{} // repeating lines is better than skipping them
	}
	return os.MkdirAll(env.Dir, 0o700)
}

func (t *tail) Run(ctx context.Context, sink sdk.Sink) error {
	for ctx.Err() == nil {
		lines, err := t.read()
		if err != nil {
			return err
		}
		if len(lines) > 0 {
			if err := t.emit(ctx, sink, lines); err != nil {
				return err
			}
			continue
		}
		select {
		case <-time.After(t.Poll):
		case <-ctx.Done():
		}
	}
	return nil
}

// read returns the whole lines that follow the position. It finishes a file that was renamed away
// before it turns to the new one.
func (t *tail) read() (lines []byte, err error) {
	if t.file == nil {
		t.file, err = os.Open(string(t.Path))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	open, err := t.file.Stat()
	if err != nil {
		return nil, err
	}
	if open.Size() < t.at.offset || positionIn(t.file, t.at.offset) != t.at {
		t.at = position{} // it is another file, or was truncated
	}
	named, err := os.Stat(string(t.Path))
	replaced := err == nil && !os.SameFile(open, named)
	n, err := t.file.ReadAt(t.chunk[:], t.at.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	whole := bytes.LastIndexByte(t.chunk[:n], '\n') + 1
	switch {
	case n == 0 && replaced:
		t.at = position{}
		return nil, t.Close()
	case whole == 0 && (replaced || n == maxLineSize):
		return t.chunk[:n], nil
	}
	return t.chunk[:whole], nil
}

func (t *tail) emit(ctx context.Context, sink sdk.Sink, lines []byte) error {
	batch, err := sink.NewBatch(ctx, 0) // waits while the pipeline is full
	if err != nil {
		return err
	}
	for line := range bytes.Lines(lines) {
		var faults event.Fault
		if len(line) == maxLineSize && line[len(line)-1] != '\n' {
			faults = event.Truncated
		}
		line = bytes.TrimRight(line, "\r\n")
		if len(line) > 0 {
			batch.AppendLine(line, faults)
		}
	}
	reached := positionIn(t.file, t.at.offset+int64(len(lines)))
	t.at = reached
	sink.Emit(batch, func(err error) {
		if err == nil {
			t.save(reached)
		}
	})
	return nil
}

// save does not sync, since a position that is lost only repeats lines.
func (t *tail) save(safe position) {
	err := os.WriteFile(t.state+".new", fmt.Appendln(nil, safe.offset, safe.head), 0o600)
	if err == nil {
		err = os.Rename(t.state+".new", t.state)
	}
	if err != nil {
		t.log.Warn("cannot save the position, so a restart will repeat lines", "error", err)
	}
}

func (t *tail) Close() error {
	file := t.file
	t.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}
