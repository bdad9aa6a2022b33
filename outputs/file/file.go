// Package file is the output that appends events to files.
//
// No file stays open between deliveries. Opening costs little beside the sync, and this way a file
// that is moved or deleted meanwhile is simply made again.
package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// ownFiles is how many open files use the descriptors that the daemon sets aside for each output. The
// rest of them are for the folders.
const ownFiles = 2

type settings struct {
	Path event.Template `toml:"path" required:"true" help:"The file to append to, as a template. Missing folders are made."`
	encoder.Settings
	MaxSize      sdk.Size `toml:"max_size" help:"Rotate a file before it grows past this size. Default: never."`
	MaxFiles     int      `toml:"max_files" min:"0" help:"How many rotated files to keep for each path. Default: all."`
	MaxOpenFiles int      `toml:"max_open_files" default:"16" min:"1" max:"256" help:"How many files may be open, and syncing, at once."`
	Dir          sdk.ConfigDir
}

// Spec describes the file output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("file", "Appends events to files, and syncs them before it accepts the events.", build)
	spec.Defaults = map[string]string{"batch.max_events": "16384", "batch.max_size": "4MiB"} // each costs a sync
	return spec
}

func build(s settings) (sdk.Output, error) {
	codec, codecErr := s.Encoder()
	paths, pathErr := newPaths(s.Path, string(s.Dir))
	var rotationErr error
	if s.MaxFiles > 0 && s.MaxSize == 0 {
		rotationErr = sdk.Invalid("max_files", "counts rotated files, so it needs max_size")
	}
	return &output{settings: s, codec: codec, paths: paths, sync: (*os.File).Sync}, errors.Join(codecErr, pathErr, rotationErr)
}

type output struct {
	settings
	codec encoder.Encoder
	paths paths
	sync  func(*os.File) error // tests stand in for the disk

	log         *slog.Logger
	memory      *accounting.Account
	descriptors *accounting.Share
}

func (o *output) Open(_ context.Context, env sdk.Env) error {
	o.log = env.Log
	o.memory = env.Memory
	o.descriptors = env.Descriptors
	if !o.Path.IsLiteral() {
		return nil
	}
	path := o.paths.resolve(o.Path.String())
	if info, err := os.Stat(path); err == nil { // any other failure is retried with the events
		return refusePipe(path, info)
	}
	return nil
}

func refusePipe(path string, info fs.FileInfo) error {
	if info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return fmt.Errorf("%s is a pipe or a socket, which cannot keep events: use the stdout or tcp output", path)
	}
	return nil
}

// Write accepts exactly the events that are synced, so a retry repeats none.
func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	stream, err := encoder.NewStream(ctx, nil, o.memory)
	if err != nil {
		return err
	}
	defer stream.Free()
	s := newSorter(o.paths, d.Spans)
	defer s.free()
	// With the stream's buffer a round stays within the floor, so it overdraws only while that is lent out.
	for s.nextRound(int(o.memory.Usage().Floor / 2)) {
		charge := s.size()
		_ = o.memory.Reserve(charge, accounting.Overdraft)
		o.writePiles(ctx, stream, s)
		o.memory.Release(charge, accounting.Plain)
		if err := o.judge(d, s); err != nil {
			return err
		}
	}
	return nil
}

// writePiles writes one file after another, while those already written sync side by side.
func (o *output) writePiles(ctx context.Context, stream *encoder.Stream, s *sorter) {
	files := min(o.MaxOpenFiles, len(s.piles))
	taken := 0
	for ownFiles+taken < files && o.descriptors.Take(1, accounting.Plain) == nil {
		taken++
	}
	defer o.descriptors.Release(taken)
	var syncing sync.WaitGroup
	defer syncing.Wait()
	open := make(chan struct{}, min(files, ownFiles+taken))
	for i := range s.piles {
		p := &s.piles[i]
		open <- struct{}{}
		var a *appender
		a, p.err = o.writePile(ctx, stream, s, p)
		if p.err != nil {
			<-open
			continue
		}
		syncing.Go(func() {
			p.err = a.commit()
			if p.err == nil {
				p.safe = p.count
			}
			<-open
		})
	}
}

// writePile returns the file still to be committed. Those that it rotates are committed already.
func (o *output) writePile(ctx context.Context, stream *encoder.Stream, s *sorter, p *pile) (*appender, error) {
	a, err := o.openAppender(ctx, p.path)
	if err != nil {
		return nil, err
	}
	stream.Reset(a)
	written := 0
	for e := range s.events(p) {
		if o.MaxSize > 0 && a.regular && o.overflows(stream, a, e) {
			if err := a.commit(); err != nil {
				return nil, err
			}
			p.safe = written
			if err := rotate(p.path, o.MaxFiles, o.log); err != nil {
				return nil, err
			}
			if a, err = o.openAppender(ctx, p.path); err != nil {
				return nil, err
			}
			stream.Reset(a)
		}
		if o.codec.EncodeLine(stream, e) != nil {
			break
		}
		written++
	}
	_ = stream.Flush() // the appender keeps the error for its commit
	return a, nil
}

// overflows reports whether an event would take a file that is not empty past max_size. If so, the
// stream has been flushed.
func (o *output) overflows(stream *encoder.Stream, a *appender, e *event.Event) bool {
	size := a.size + int64(stream.Buffered())
	most := 6*e.Size() + 128 + 16*len(o.Format.String())
	if size == 0 || size+int64(most) <= int64(o.MaxSize) {
		return false
	}
	if stream.Flush() != nil {
		return true // and the commit fails
	}
	var length counter
	stream.Reset(&length)
	_, _ = o.codec.EncodeLine(stream, e), stream.Flush() // a counter cannot fail
	stream.Reset(a)
	return size+int64(length) > int64(o.MaxSize)
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// judge rejects the round's events whose path can never be written. If another failure remains, it
// accepts what is safe so far and returns that failure.
func (o *output) judge(d *sdk.Delivery, s *sorter) (failure error) {
	for i := range s.piles {
		p := &s.piles[i]
		if p.err == nil {
			continue
		}
		hopeless, reason, n := o.paths.hopeless(p.err), p.err.Error(), 0
		if !hopeless {
			failure = p.err
		}
		for e := range s.events(p) {
			n++
			if n <= p.safe {
				continue
			}
			s.unwritten[e.Offset()] = true
			if hopeless {
				d.Reject(e.Offset(), reason)
			}
		}
	}
	if failure == nil {
		return nil
	}
	n := 0
	for e := range d.Events() {
		n++
		if n <= s.sorted && !s.unwritten[e.Offset()] {
			d.Accept(e.Offset())
		}
	}
	return failure
}
