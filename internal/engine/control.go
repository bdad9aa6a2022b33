package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/settings"
)

// ErrUnknown is wrapped by the error for a pipeline or an output that the config does not have.
var ErrUnknown = errors.New("there is no such")

func (d *Daemon) pipeline(name string) (*pipeline, error) {
	current := d.current.Load()
	if p := current.byName[name]; p != nil {
		return p, nil
	}
	var names []string
	for _, p := range current.config.Pipelines {
		names = append(names, p.Name)
	}
	return nil, fmt.Errorf("%w pipeline as %q; %s", ErrUnknown, name, settings.SuggestOrRefer(name, names, "`pipeline status`"))
}

func (p *pipeline) output(name string) (*output, error) {
	parts := p.parts.Load()
	if o := parts.output(name); o != nil {
		return o, nil
	}
	var names []string
	for _, o := range parts.outputs {
		names = append(names, o.name)
	}
	return nil, fmt.Errorf("%w output as %q in pipeline %q; %s", ErrUnknown, name, p.name, settings.SuggestOrRefer(name, names, "`pipeline status`"))
}

// Seek moves an output in its pipeline's WAL, and returns the offset that it goes on from.
func (d *Daemon) Seek(pipeline, output string, to queue.Target) (uint64, error) {
	d.control.Lock()
	defer d.control.Unlock()
	if !d.Ready() {
		return 0, errNotRunning
	}
	p, err := d.pipeline(pipeline)
	if err != nil {
		return 0, err
	}
	o, err := p.output(output)
	if err != nil {
		return 0, err
	}
	// Stopping first keeps a write from before the seek from landing among those after it.
	if r := o.runner.Load(); p.durable && r.writing.Err() == nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		r.stop(ctx)
		p.awaitComponent(r.ended, o.logger)
		defer o.run(r.config.Load(), r.component)
	}
	offset, err := o.queue.Seek(to)
	if err == nil {
		o.logger.Info("the output was moved by a seek", "offset", offset)
	}
	return offset, err
}

// DeadLetters visits the dead letters of an output, or of the whole pipeline if output is "".
func (d *Daemon) DeadLetters(pipeline, output string, visit func(queue.DeadLetter) error) error {
	p, err := d.pipeline(pipeline)
	if err != nil {
		return err
	}
	events := 0
	err = p.queues.DeadLetters(output, func(deadLetter queue.DeadLetter) error {
		events++
		return visit(deadLetter)
	})
	return cmp.Or(err, p.checkDeadLetterOutput(output, events))
}

// Replay queues those dead letters again, and returns how many.
func (d *Daemon) Replay(ctx context.Context, pipeline, output string) (int, error) {
	p, err := d.pipeline(pipeline)
	if err != nil {
		return 0, err
	}
	events, err := p.queues.Replay(ctx, output)
	return events, cmp.Or(err, p.checkDeadLetterOutput(output, events))
}

// Purge deletes those dead letters, and returns how many.
func (d *Daemon) Purge(pipeline, output string) (int, error) {
	p, err := d.pipeline(pipeline)
	if err != nil {
		return 0, err
	}
	events, err := p.queues.Purge(output)
	return events, cmp.Or(err, p.checkDeadLetterOutput(output, events))
}

// checkDeadLetterOutput tells a misspelt output from one that has left the config, but not its dead letters.
func (p *pipeline) checkDeadLetterOutput(output string, events int) error {
	if output == "" || events > 0 {
		return nil
	}
	_, err := p.output(output)
	return err
}
