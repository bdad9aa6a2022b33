package s3

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/internal/scratch"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// What an object, apart from its key, and an unanswered delivery are charged. The second also covers
// the list of the scratch blocks that its events fill.
const (
	objectCharge  = 320
	pendingCharge = 256
)

type output struct {
	*bucket
	codec       encoder.Encoder
	compression string
	maxSize     int
	maxAge      time.Duration

	logger       *slog.Logger
	memory       *accounting.Account
	staging      *staging
	needsAnswers func() bool
	wake         chan struct{} // has the uploader look again
	stop         func()        // ends the uploader, and waits for it

	completed atomic.Int64 // objects

	mu      sync.Mutex
	keys    keys
	open    map[string]*object // by prefix
	sealed  []*object          // oldest first
	pending []pending          // oldest first
	number  uint64             // of the latest delivery
	charged int
	failure error         // why the uploader has stopped
	losses  int           // how often staged events were lost
	changed chan struct{} // closed and replaced when the uploader has ended a round
}

// object is one that is not yet complete. Once it is sealed, only the uploader changes it.
type object struct {
	prefix, key string
	first       uint64 // the number of the delivery that it began with
	opened      time.Time
	content     *blob
	size        int // of its whole lines; content has more after a write that failed

	compression string // of content; empty until the uploader has seen to that
	progress    multipart
}

func (o *object) charge() int { return objectCharge + 2*len(o.key) }

// pending is a delivery that is staged, and not yet answered.
type pending struct {
	id      delivery.ID
	number  uint64
	receipt *sdk.Receipt
}

func (o *output) Open(ctx context.Context, env sdk.Env) error {
	if err := o.Client.Open(ctx, env); err != nil {
		return err
	}
	o.logger = env.Log
	o.memory = env.Memory
	o.staging = &staging{disk: env.ScratchDisk, file: scratch.New(env)}
	o.needsAnswers = func() bool { return false }
	if queue, ok := env.Queue.(interface{ NeedsAnswers() bool }); ok {
		o.needsAnswers = queue.NeedsAnswers
	}
	o.open = map[string]*object{}
	o.wake = make(chan struct{}, 1)
	o.changed = make(chan struct{})
	uploading, cancel := context.WithCancel(context.Background())
	var uploader sync.WaitGroup
	uploader.Go(func() { o.runUploader(uploading) })
	o.stop = func() {
		cancel()
		uploader.Wait()
	}
	return nil
}

// Close drops what is not complete. The queue still has those events.
func (o *output) Close() error {
	o.stop()
	ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
	defer cancel()
	for _, obj := range o.sealed {
		o.abort(ctx, obj.storedKey(), &obj.progress)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dropAllLocked()
	return o.Client.Close()
}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.wakeUploader()
	isThis := func(p pending) bool { return p.id.Run == d.ID.Run && p.id.Serial == d.ID.Serial }
	if i := slices.IndexFunc(o.pending, isThis); i >= 0 {
		number := o.pending[i].number
		o.sealWhereLocked(func(obj *object) bool { return obj.first <= number })
		return o.awaitLocked(ctx, func() bool { return len(o.pending) == 0 || o.pending[0].number > number })
	}
	if o.failure != nil || !o.hasMemoryLocked(pendingCharge) {
		if err := o.drainLocked(ctx); err != nil {
			return err
		}
	}
	// One object can be uploaded while the next fills.
	if err := o.awaitLocked(ctx, func() bool { return o.sealedSizeLocked() <= o.maxSize }); err != nil {
		return err
	}
	o.number++
	if err := o.stageLocked(ctx, d); err != nil {
		return err
	}
	o.chargeLocked(pendingCharge)
	o.pending = append(o.pending, pending{id: d.ID, number: o.number, receipt: d.Defer()})
	if o.failure != nil && len(o.pending) == 1 {
		o.pending[0].receipt.Done(o.failure) // the uploader failed meanwhile, and had no delivery to ask for
	}
	return nil
}

// Flush implements sdk.Flusher. After a failure it leaves the next try to the engine and its backoff.
func (o *output) Flush(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failure != nil {
		return nil
	}
	return o.drainLocked(ctx)
}

// drainLocked completes every object. It drops the mutex.
func (o *output) drainLocked(ctx context.Context) error {
	o.sealWhereLocked(everything)
	return o.awaitLocked(ctx, func() bool { return len(o.sealed) == 0 })
}

// awaitLocked starts the uploader again if it has failed, and waits until done or its next failure.
// It drops the mutex.
func (o *output) awaitLocked(ctx context.Context, done func() bool) error {
	o.failure = nil
	for losses := o.losses; !done(); {
		o.wakeUploader()
		changed := o.changed
		o.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		o.mu.Lock()
		switch {
		case o.losses != losses:
			return errUnreadable
		case o.failure != nil:
			return o.failure
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
	}
	return nil
}

func (o *output) wakeUploader() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// Measure implements sdk.Measurer.
func (o *output) Measure() []sdk.Metric {
	return []sdk.Metric{{Name: "s3_objects_total", Help: "Objects whose upload is complete.", Value: float64(o.completed.Load())}}
}
