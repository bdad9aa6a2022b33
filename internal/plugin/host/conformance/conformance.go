// Package conformance checks that a program in any language keeps to plugin.proto. It plays the
// daemon, but reports the faults that the daemon would forgive or repair by a restart.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pipeline/pipeline/internal/plugin/host/process"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
)

const (
	maxBatchSize = 4 << 20
	// orphanGrace is how long a plugin may outlive the daemon.
	orphanGrace = 2 * time.Second
)

// Options say what to check.
type Options struct {
	process.Command
	// Config is the plugin's `config` table. Required settings that it lacks are made up.
	Config map[string]any
	// Timeout bounds each check.
	Timeout time.Duration
	// Log receives what the plugin prints.
	Log *slog.Logger
	// Passed is told of each rule that the plugin has kept.
	Passed func(rule string)
}

// Failure is the first rule that a plugin broke. Later ones depend on it, and are not checked.
type Failure struct {
	Rule string
	Err  error
}

func (f *Failure) Error() string { return f.Rule + ": " + f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

type check struct {
	rule string
	run  func(ctx context.Context) error
}

type suite struct {
	Options
	scratch     string
	plugin      *process.Process
	description *pb.DescribeResponse
	stage       *pb.Stage
}

// Run checks a plugin, and returns a *[Failure] unless it conforms.
func Run(ctx context.Context, options Options) error {
	scratch, err := os.MkdirTemp("", "pipeline-check-")
	if err != nil {
		return err
	}
	s := &suite{Options: options, scratch: scratch}
	defer func() {
		if s.plugin != nil {
			s.plugin.Kill()
		}
		_ = os.RemoveAll(scratch)
	}()
	err = s.run(ctx,
		check{"starts and completes the handshake", s.start},
		check{"describes itself", s.describe},
		check{"takes its settings", s.configure},
		check{"opens", s.open},
	)
	if err != nil {
		return err
	}
	streaming, endStream := context.WithCancel(ctx)
	defer endStream()
	checks, err := s.checksOfKind(streaming)
	if err != nil {
		return &Failure{"opens its stream", s.plugin.Explain(ctx, err)}
	}
	return s.run(ctx, append(checks,
		check{"passes a health check while its stream is open", s.measure},
		check{"closes after its stream is cancelled", func(ctx context.Context) error {
			endStream()
			_, err := s.plugin.Close(ctx, &pb.CloseRequest{})
			return err
		}},
		check{"exits when its stdin ends", s.orphan},
	)...)
}

func (s *suite) checksOfKind(ctx context.Context) ([]check, error) {
	switch s.description.GetKind() {
	case pb.Kind_KIND_INPUT:
		return s.inputChecks(ctx)
	case pb.Kind_KIND_FILTER:
		return s.filterChecks(ctx)
	default:
		return s.outputChecks(ctx)
	}
}

func (s *suite) run(ctx context.Context, checks ...check) error {
	for _, c := range checks {
		if err := s.runOne(ctx, c); err != nil {
			return &Failure{c.rule, err}
		}
		s.Passed(c.rule)
	}
	return nil
}

func (s *suite) runOne(ctx context.Context, c check) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("it did not answer within %v", s.Timeout))
	defer cancel()
	if s.plugin == nil {
		return c.run(ctx)
	}
	// Nothing else interrupts a call on a stream.
	defer context.AfterFunc(ctx, s.plugin.Kill)()
	err := c.run(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.plugin.Explain(ctx, err)
}

func (s *suite) start(ctx context.Context) (err error) {
	s.plugin, err = process.Start(ctx, process.Options{Command: s.Command, Log: s.Log, BufferSize: wire.MaxPieceSize, TrustLifeline: true})
	return err
}

func (s *suite) describe(ctx context.Context) (err error) {
	if s.description, err = s.plugin.Describe(ctx, &pb.DescribeRequest{}); err != nil {
		return err
	}
	switch kind := s.description.GetKind(); {
	case kind < pb.Kind_KIND_INPUT || kind > pb.Kind_KIND_OUTPUT:
		return wire.Violation("its kind is %v", kind)
	case s.description.GetName() == "":
		return wire.Violation("it has no name")
	}
	_, err = wire.DecodeSettings(s.description.GetSettings())
	return err
}

func (s *suite) configure(ctx context.Context) error {
	s.Config = complete(s.Config, s.description.GetSettings(), s.scratch)
	if err := s.plugin.SetUp(ctx, s.description, s.Config); err != nil {
		return fmt.Errorf("%w\n%s", err, configAdvice)
	}
	return nil
}

func (s *suite) open(ctx context.Context) error {
	opened, err := s.plugin.Open(ctx, &pb.OpenRequest{
		Node: "check", Pipeline: "check", Name: "plugin", Dir: s.scratch + "/data",
		MaxBatchSize: maxBatchSize, Capabilities: wire.DaemonCapabilities(),
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", s.plugin.Explain(ctx, err), configAdvice)
	}
	s.stage = opened.GetStage()
	switch {
	case s.stage != nil && s.description.GetKind() != pb.Kind_KIND_FILTER:
		return wire.Violation("it declares a stage, which only a filter can have")
	case s.stage.GetIntervalNs() > 0 && !s.stage.GetEmits():
		return wire.Violation("its stage has an interval, but does not emit")
	}
	return nil
}

func (s *suite) measure(ctx context.Context) error {
	if _, err := s.plugin.Measure(ctx, &pb.MeasureRequest{}); status.Code(err) != codes.Unimplemented {
		return err
	}
	return nil
}

func (s *suite) orphan(context.Context) error {
	s.plugin.CutLifeline()
	select {
	case <-s.plugin.Exited():
		return nil
	case <-time.After(orphanGrace):
		return errors.New("it was still running 2s later, and so could outlive a daemon that is killed")
	}
}
