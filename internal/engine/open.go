package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/wait"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// opening is a component that a change has to open.
type opening struct {
	description string
	resources   []sdk.Resource
	input       *input // nil unless it is one
	open        func(context.Context) error
	rebuild     func() error
	close       func()
}

func newOpening[C any](c *config.Component[C], kind string, env sdk.Env) opening {
	return opening{
		description: fmt.Sprintf("pipeline %q, %s %q", env.Pipeline, kind, env.Name),
		resources:   c.Resources,
		open:        func(ctx context.Context) error { return openInstance(ctx, c.Instance, kind, env) },
		close:       func() { closeInstance(c.Instance, env.Log) },
		rebuild: func() (err error) {
			c.Instance, err = c.Rebuild()
			return err
		},
	}
}

func (in *input) opening() opening {
	o := newOpening(&in.config.Component, "input", in.env())
	o.resources = append(slices.Clone(o.resources), in.folder())
	o.input = in
	return o
}

// openAll leaves to the last the one step that disturbs, which is taking a resource from its holder.
// It takes a port only from a listener that is found to be in the way.
func (c *change) openAll(ctx context.Context) error {
	holders := c.leavingHolders()
	var contested []opening
	for _, o := range c.openings {
		if len(holders.ofExclusive(o)) > 0 {
			contested = append(contested, o)
			continue
		}
		err := o.open(ctx)
		if errors.Is(err, syscall.EADDRINUSE) && len(holders.ofPorts(o)) > 0 {
			contested = append(contested, o)
			continue
		}
		if err != nil {
			return err
		}
		c.undo = append(c.undo, o.close)
	}

	// They all close at once, so that many slow ones take no longer than one.
	var closing []<-chan struct{}
	for _, o := range contested {
		closing = append(closing, holders.ofExclusive(o).release()...)
		holders.ofPorts(o).release()
	}
	wait.All(ctx, stopTimeout, closing)
	for _, o := range contested {
		if err := c.takeOver(ctx, o, holders.ofExclusive(o).release()); err != nil {
			return err
		}
	}
	return nil
}

// takeOver opens a component whose predecessors were told to close.
func (c *change) takeOver(ctx context.Context, o opening, predecessors []<-chan struct{}) error {
	predecessors = slices.DeleteFunc(predecessors, wait.IsClosed)
	switch {
	case len(predecessors) == 0:
	case o.input != nil:
		// An input closes once its events are safe, which may need this very reload to fix an output.
		o.input.predecessors = predecessors
		return nil
	default:
		return fmt.Errorf("%s needs an address or another resource of the component that it replaces, which did not close within %s. "+
			"Reload again when `pipeline status` shows that the pipeline is not stuck", o.description, stopTimeout)
	}
	if err := o.openWhenFree(ctx); err != nil {
		return err
	}
	c.undo = append(c.undo, o.close)
	return nil
}

// openWhenFree opens a fresh instance, and waits for a listener that was stopped to free its port.
func (o opening) openWhenFree(ctx context.Context) error {
	for deadline := time.Now().Add(stopTimeout); ; {
		if err := o.rebuild(); err != nil {
			return err
		}
		err := o.open(ctx)
		if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(deadline) || !wait.Sleep(ctx, pollInterval/10) {
			return err
		}
	}
}
