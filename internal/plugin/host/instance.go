package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pipeline/pipeline/internal/plugin/host/process"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// closeGrace is how long a plugin that has done nothing wrong gets to close. The engine waits
	// only a little longer.
	closeGrace = 2 * time.Second
	// The intervals at which a plugin is asked for a sign of life, and weighed against max_memory.
	pulseInterval = 5 * time.Second
	weighInterval = 100 * time.Millisecond
)

// The causes for which an instance ends through no fault of its own.
var (
	errClosing     = errors.New("the plugin is being stopped")
	errInterrupted = errors.New("its work was interrupted by a seek, a reload, ack_timeout or shutdown")
)

// instance is one life of a plugin's process.
type instance struct {
	*process.Process
	program      *program
	capabilities []string
	stage        *pb.Stage // of a filter that keeps state

	// ctx ends, with the cause, when the instance does, and takes its calls and its stream with it.
	ctx   context.Context
	end   context.CancelCauseFunc
	tasks sync.WaitGroup // which all return soon after that

	useful   atomic.Bool // it has handled events
	resident atomic.Int64
	metrics  atomic.Pointer[[]sdk.Metric]
}

func (i *instance) can(capability string) bool { return slices.Contains(i.capabilities, capability) }

// broke ends the instance for an error on its stream, and returns why it has ended: for that, or for
// whatever came first.
func (i *instance) broke(err error) error {
	if i.ctx.Err() == nil {
		i.end(i.Explain(i.ctx, err))
	}
	return context.Cause(i.ctx)
}

// await ends the instance unless the returned function is called within the plugin's timeout, and
// before ctx ends. Calls on the stream cannot be cancelled one by one, so this is their deadline.
func (i *instance) await(ctx context.Context, what string) (done func()) {
	timer := time.AfterFunc(i.program.Timeout, func() {
		i.end(fmt.Errorf("it hung: %s took longer than its timeout of %v", what, i.program.Timeout))
	})
	stopWatching := context.AfterFunc(ctx, func() { i.end(errInterrupted) })
	return func() {
		timer.Stop()
		stopWatching()
	}
}

// watch starts looking out for the process's end, its silence and its size.
func (i *instance) watch() {
	i.tasks.Go(func() {
		select {
		case <-i.Exited():
			i.end(i.ExitError())
		case <-i.ctx.Done():
		}
	})
	i.every(min(pulseInterval, i.program.Timeout), i.pulse)
	if i.program.MaxMemory > 0 {
		i.every(weighInterval, i.weigh)
	} else {
		i.every(pulseInterval, i.weigh)
	}
}

func (i *instance) every(interval time.Duration, task func()) {
	i.tasks.Go(func() {
		for task(); wait.Sleep(i.ctx, interval); {
			task()
		}
	})
}

func (i *instance) pulse() {
	done := i.await(context.Background(), "a health check")
	response, err := i.Measure(i.ctx, &pb.MeasureRequest{})
	done()
	switch status.Code(err) {
	case codes.OK:
		i.metrics.Store(new(customMetrics(response.GetMetrics())))
	case codes.Unavailable:
		_ = i.broke(err)
	default: // any answer is a sign of life
	}
}

func (i *instance) weigh() {
	resident := sdk.Size(i.Resident())
	i.resident.Store(int64(resident))
	if limit := i.program.MaxMemory; limit > 0 && resident > limit {
		i.end(fmt.Errorf("it held %v of memory, more than its max_memory of %v", resident, limit))
	}
}

// reap waits for the instance to end, sees to it that its process does, and returns the cause.
func (i *instance) reap() (cause, closeErr error) {
	<-i.ctx.Done()
	cause = context.Cause(i.ctx)
	if errors.Is(cause, errClosing) || errors.Is(cause, errInterrupted) {
		ctx, cancel := context.WithTimeout(context.Background(), min(closeGrace, i.program.Timeout))
		if _, err := i.Close(ctx, &pb.CloseRequest{}); err != nil {
			closeErr = fmt.Errorf("closing the plugin: %w", i.Explain(ctx, err))
		}
		cancel()
	}
	i.Kill()
	i.tasks.Wait()
	return cause, closeErr
}
