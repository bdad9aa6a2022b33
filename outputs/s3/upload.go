package s3

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pipeline/pipeline/outputs/internal/compress"
)

const (
	// concurrentUploads are of different prefixes. Those of one prefix are completed in order.
	concurrentUploads = 8
	// The queue is asked whether it needs answers after each delivery, and then ever less often.
	firstPoll = 10 * time.Millisecond
	lastPoll  = time.Second
	// unpromptedRetry is for a failure after which no delivery comes again, because the queue has given
	// it up in a seek or to when_full = "drop".
	unpromptedRetry = time.Minute
)

// runUploader seals objects when they are due and uploads them, until ctx ends.
func (o *output) runUploader(ctx context.Context) {
	for poll := firstPoll; ctx.Err() == nil; {
		round, wait := o.nextRound(poll)
		if len(round) > 0 {
			o.endRound(ctx, o.uploadAll(ctx, round))
			continue
		}
		var timeout <-chan time.Time
		if wait > 0 {
			timeout = time.After(wait)
		}
		select {
		case <-o.wake:
			poll = firstPoll
		case <-timeout:
			poll = min(2*poll, lastPoll)
			o.mu.Lock()
			o.failure = nil
			o.mu.Unlock()
		case <-ctx.Done():
		}
	}
}

// nextRound returns the objects to upload, or else how long to wait, where 0 is until a delivery comes.
func (o *output) nextRound(poll time.Duration) (round []*object, wait time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failure != nil {
		return nil, unpromptedRetry
	}
	o.acceptLocked()
	early := len(o.sealed) == 0 && len(o.open) > 0 && o.needsAnswers()
	now := time.Now()
	for _, obj := range o.open {
		left := o.maxAge - now.Sub(obj.opened)
		if early || left <= 0 {
			o.sealLocked(obj)
		} else if wait == 0 || left < wait {
			wait = min(left, poll)
		}
	}
	return slices.Clone(o.sealed), wait
}

// uploadAll returns the first failure. Uploads that are under way by then go on, and no others begin.
func (o *output) uploadAll(ctx context.Context, round []*object) error {
	byPrefix := map[string][]*object{}
	for _, obj := range round {
		byPrefix[obj.prefix] = append(byPrefix[obj.prefix], obj)
	}
	uploads, healthy := errgroup.WithContext(ctx)
	uploads.SetLimit(concurrentUploads)
	for _, objects := range byPrefix {
		uploads.Go(func() error {
			for i := 0; i < len(objects) && healthy.Err() == nil; i++ {
				if err := o.uploadOne(ctx, objects[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return uploads.Wait()
}

func (o *output) uploadOne(ctx context.Context, obj *object) error {
	if obj.compression == "" {
		if err := o.compress(ctx, obj); err != nil {
			return err
		}
	}
	size, contentType := obj.size, o.codec.ContentType()
	if obj.compression != "none" {
		size, contentType = obj.content.size(), "application/"+obj.compression
	}
	if err := o.upload(ctx, obj.storedKey(), contentType, io.NewSectionReader(obj.content, 0, int64(size)), &obj.progress); err != nil {
		return o.explain(err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sealed = slices.DeleteFunc(o.sealed, func(other *object) bool { return other == obj })
	o.acceptLocked() // first, since giving back the disk can take a while
	o.completed.Add(1)
	o.forgetLocked(obj)
	return nil
}

func (o *object) storedKey() string { return o.key + compress.Extension(o.compression) }

// compress replaces an object's content with one gzip member or zstd frame, if the disk has room for that.
func (o *output) compress(ctx context.Context, obj *object) error {
	if o.compression == "none" {
		obj.compression = "none"
		return nil
	}
	compressor, err := compress.Await(ctx, o.compression, o.memory)
	if err != nil {
		return err
	}
	defer compressor.Release()
	compressed := &blob{staging: o.staging}
	compressor.Reset(compressed)
	for from := 0; from < obj.size && err == nil; from += partSize {
		_, err = io.Copy(compressor, io.NewSectionReader(obj.content, int64(from), int64(min(partSize, obj.size-from))))
		err = errors.Join(err, ctx.Err())
	}
	if err == nil {
		err = compressor.Close()
	}
	if err == nil {
		obj.content.release()
		obj.content = compressed
		obj.compression = o.compression
		return nil
	}
	compressed.release()
	if ctx.Err() != nil || errors.Is(err, errUnreadable) {
		return err
	}
	o.logger.Warn("there is no room on disk to compress an object, so it is uploaded as it is", "error", err)
	obj.compression = "none"
	return nil
}

// endRound hands a failure to the queue, and wakes those who wait.
func (o *output) endRound(ctx context.Context, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case err == nil, ctx.Err() != nil:
	case errors.Is(err, errUnreadable):
		for _, p := range o.pending {
			p.receipt.Done(err)
		}
		o.dropAllLocked()
		o.losses++
	default:
		o.failure = err
		if len(o.pending) > 0 {
			o.pending[0].receipt.Done(err)
		}
	}
	close(o.changed)
	o.changed = make(chan struct{})
}
