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
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/sorter"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// ownFiles is how many open files use the descriptors that the daemon sets aside for each output. The
// rest of them are for the folders.
const ownFiles = 2

type settings struct {
	Path event.Template `toml:"path" required:"true" help:"The file to append to, as a template. Missing folders are made."`
	encoder.Settings
	Compression  string   `toml:"compression" default:"none" enum:"none,gzip,zstd" help:"How to compress the files. The path is used as it is written, so end it in .gz or .zst."`
	MaxSize      sdk.Size `toml:"max_size" help:"Rotate a file before it grows past this size. Default: never."`
	MaxFiles     int      `toml:"max_files" min:"0" help:"How many rotated files to keep for each path. Default: all."`
	MaxOpenFiles int      `toml:"max_open_files" default:"16" min:"1" max:"256" help:"How many files may be open, and syncing, at once."`
	Dir          sdk.ConfigDir
	compat.Logstash

	modes *compat.Modes
}

// SetModes is for a Logstash config.
func (s *settings) SetModes(modes compat.Modes) { s.modes = &modes }

// Spec describes the file output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("file", "Appends events to files, and syncs them before it accepts the events.", build)
	spec.Defaults = map[string]string{"batch.max_events": "16384", "batch.max_size": "4MiB"} // each costs a sync
	return spec
}

func build(s settings) (sdk.Output, error) {
	codec, codecErr := s.Encoder()
	paths, pathErr := newPaths(s.Path, string(s.Dir))
	paths.nests = s.FollowsLogstash()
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

	logger      *slog.Logger
	memory      *accounting.Account
	descriptors *accounting.Share
}

func (o *output) Open(_ context.Context, env sdk.Env) error {
	o.logger = env.Log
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
	s := sorter.New(d.Spans, o.paths.append, o.Path.IsLiteral())
	defer s.Free()
	unwritten := map[uint64]bool{} // the offsets of the events that have failed
	// With the stream's buffer a round stays within the floor, so it overdraws only while that is lent out.
	for s.NextRound(o.memory, int(o.memory.Usage().Floor/2)) {
		piles := make([]pile, len(s.Piles))
		for i, sorted := range s.Piles {
			piles[i] = pile{Pile: sorted, path: o.paths.resolve(sorted.Key)}
		}
		o.writePiles(ctx, stream, s, piles)
		if err := o.judge(d, s, piles, unwritten); err != nil {
			return err
		}
	}
	return nil
}

// pile is the events of a round that go to one file.
type pile struct {
	sorter.Pile
	path string

	safe int // how many are synced
	err  error
}

// writePiles writes one file after another, while those already written sync side by side.
func (o *output) writePiles(ctx context.Context, stream *encoder.Stream, s *sorter.Sorter, piles []pile) {
	files := min(o.MaxOpenFiles, len(piles))
	taken := 0
	for ownFiles+taken < files && o.descriptors.Take(1, accounting.Plain) == nil {
		taken++
	}
	defer o.descriptors.Release(taken)
	var syncing sync.WaitGroup
	defer syncing.Wait()
	open := make(chan struct{}, min(files, ownFiles+taken))
	for i := range piles {
		p := &piles[i]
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
				p.safe = p.Count
			}
			<-open
		})
	}
}

// writePile returns the file still to be committed. Those that it rotates are committed already.
func (o *output) writePile(ctx context.Context, stream *encoder.Stream, s *sorter.Sorter, p *pile) (*appender, error) {
	a, err := o.openAppender(ctx, p.path)
	if err != nil {
		return nil, err
	}
	stream.Reset(a)
	written := 0
	for _, e := range s.Events(p.Pile) {
		if o.MaxSize > 0 && a.regular && o.overflows(stream, a, e) {
			a.finish(stream)
			if err := a.commit(); err != nil {
				return nil, err
			}
			p.safe = written
			if err := rotate(p.path, o.MaxFiles, o.logger); err != nil {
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
	a.finish(stream)
	return a, nil
}

// overflows reports whether an event would take a file that is not empty past max_size.
func (o *output) overflows(stream *encoder.Stream, a *appender, e *event.Event) bool {
	size := a.size + int64(stream.Buffered())
	room := int64(o.MaxSize) - size
	if a.member != nil {
		room -= memberOverhead(size - a.start)
	}
	return size > 0 && !o.codec.LineFits(stream, e, room)
}

// judge rejects the round's events whose path can never be written. If another failure remains, it
// accepts what is safe so far and returns that failure.
func (o *output) judge(d *sdk.Delivery, s *sorter.Sorter, piles []pile, unwritten map[uint64]bool) (failure error) {
	for i := range piles {
		p := &piles[i]
		if p.err == nil {
			continue
		}
		hopeless := o.paths.hopeless(p.err)
		reason := p.err.Error()
		n := 0
		if !hopeless {
			failure = p.err
		}
		for _, e := range s.Events(p.Pile) {
			n++
			if n <= p.safe {
				continue
			}
			unwritten[e.Offset()] = true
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
		if n <= s.To && !unwritten[e.Offset()] {
			d.Accept(e.Offset())
		}
	}
	return failure
}
