package sdk

import (
	"context"
	"log/slog"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
)

// Opener is a component with something to start. Open is called once, before any other method. An
// error stops the daemon from starting, so it is for what waiting cannot fix, such as a port in
// use, and not for a destination that is down. ctx ends when Open returns.
//
// A component with something to release is an io.Closer as well. Close is called once, after Open
// has succeeded and every other call has returned.
type Opener interface {
	Open(ctx context.Context, env Env) error
}

// Env is what the daemon gives a component.
type Env struct {
	// Node, Pipeline and Name are the names of this daemon, the pipeline and the component.
	Node, Pipeline, Name string
	// Log carries those names. Warnings and errors are rate-limited by their message and their
	// "reason" attribute, so keep the message constant and put what varies in other attributes.
	Log *slog.Logger
	// Dir is a folder of the component's own in the data directory. It is not made beforehand.
	Dir string
	// Memory is where to charge whatever grows with load: the pipeline's input account for an input
	// or a filter, and its own delivery account for an output. A plugin process has an account of its own.
	Memory *accounting.Account
	// Descriptors is the pipeline's share of the process's file descriptors. An input takes one for each
	// connection and file that senders make it open. It is nil, which is no limit, in a plugin process.
	Descriptors *accounting.Share
	// ScratchDisk is the pipeline's share of the disk for temporary files in the data directory, in
	// bytes. It too is nil in a plugin process.
	ScratchDisk *accounting.Share
	// Queue is an output's queue.
	Queue delivery.Queue
	// InPlugin says that the component runs in a plugin process. There, Queue has no frontier, and the
	// spans of a delivery have no Time.
	InPlugin bool
	// InTrial says that a filter is only being tried, by `pipeline try` or `pipeline test`, perhaps beside
	// a running daemon. It must leave alone what that daemon stores. It is false in a plugin process.
	InTrial bool
}

// Reloader is a component that reads files, such as certificates. Reload is called, while the
// component is in use, when the config is reloaded and its own settings are unchanged.
type Reloader interface {
	Reload() error
}

// Measurer is a component with metrics of its own. Measure is called at each scrape, concurrently
// with everything else, and must not block.
type Measurer interface {
	Measure() []Metric
}

// Metric is one sample. The daemon prefixes its name with "pipeline_", and labels it with the
// pipeline and the component. It is a counter if its name ends in "_total", and else a gauge.
type Metric struct {
	Name, Help string
	Labels     map[string]string
	Value      float64
}
