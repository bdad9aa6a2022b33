package engine

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/config"
)

// Options is what a daemon needs from its process.
type Options struct {
	Log *slog.Logger
	// Load reads the config again, for a reload.
	Load func() (*config.Config, error)
	// Applied, if not nil, is told of each config that comes into force.
	Applied func(*config.Config)
	// LimitHeap, if not nil, is told how much memory the Go runtime may use, whenever that changes.
	LimitHeap func(bytes int64)
}

// Daemon runs the pipelines of a config. It is safe for concurrent use.
type Daemon struct {
	options       Options
	log           *slog.Logger
	node, dataDir string
	started       time.Time
	memory        *memory
	quotas        *quotas
	workers       *workers

	current     atomic.Pointer[generation]
	reloads     atomic.Pointer[Reloads]
	ready       atomic.Bool
	taps        atomic.Int32
	inputsEnded chan struct{}
	noteEnded   chan struct{}

	// A stop ends delivering when the outputs' time is up, and then waiting when all of it is.
	// They bound a reload that is under way too.
	delivering, waiting     context.Context
	endDelivery, endWaiting context.CancelFunc

	control sync.Mutex // held to start, reload, seek and begin to stop
	lock    io.Closer
	leaving map[string]*departure
}

// generation is a config and its pipelines. It is replaced, never changed.
type generation struct {
	config    *config.Config
	pipelines []*pipeline
	byName    map[string]*pipeline
}

var errNotRunning = errors.New("the daemon is starting or stopping")

// New returns a daemon that has a status, and runs nothing until [Daemon.Start].
func New(c *config.Config, options Options) *Daemon {
	d := &Daemon{
		options: options, log: options.Log, node: c.Node, dataDir: string(c.DataDir), started: time.Now(),
		memory: newMemory(options.LimitHeap), quotas: newQuotas(string(c.DataDir)), workers: new(workers),
		inputsEnded: make(chan struct{}), noteEnded: make(chan struct{}, 1), leaving: map[string]*departure{},
	}
	d.waiting, d.endWaiting = context.WithCancel(context.Background())
	d.delivering, d.endDelivery = context.WithCancel(d.waiting)
	d.memory.resize(c)
	d.quotas.resize(c)
	d.current.Store(&generation{config: c})
	d.reloads.Store(new(Reloads))
	return d
}

// Start opens every component and sets events flowing. If it fails, nothing is left open.
func (d *Daemon) Start(ctx context.Context) (err error) {
	d.control.Lock()
	defer d.control.Unlock()
	if d.lock, err = queue.LockDataDir(d.dataDir); err != nil {
		return err
	}
	c := d.current.Load().config
	d.log.Info("memory is split", "limit", c.Plan.Limit.String(), "reserve", c.Plan.Reserve.String(),
		"inputs", c.Plan.Inputs.String(), "queues", c.Plan.Queues.String(), "delivery", c.Plan.Delivery.String(),
		"workers", c.Plan.Workers)
	if err := d.apply(ctx, c); err != nil {
		return errors.Join(err, d.lock.Close())
	}
	d.ready.Store(true)
	go d.watchInputs()
	d.log.Info("ready", "pipelines", len(c.Pipelines), "data_dir", d.dataDir, "node", d.node)
	return nil
}

// Ready reports whether everything listens and no shutdown has begun.
func (d *Daemon) Ready() bool { return d.ready.Load() }

// InputsEnded is closed once every input has reached the end of its source.
func (d *Daemon) InputsEnded() <-chan struct{} { return d.inputsEnded }

func (d *Daemon) noteInputEnded() {
	select {
	case d.noteEnded <- struct{}{}:
	default:
	}
}

func (d *Daemon) watchInputs() {
	for {
		select {
		case <-d.noteEnded:
		case <-d.waiting.Done():
			return
		}
		if d.allInputsEnded() {
			close(d.inputsEnded)
			return
		}
	}
}

func (d *Daemon) allInputsEnded() bool {
	d.control.Lock() // a reload has moments without inputs
	defer d.control.Unlock()
	for _, p := range d.current.Load().pipelines {
		for _, in := range p.parts.Load().inputs {
			// One that lost its port in a failed reload is stopped, and awaits the next reload.
			if !isClosed(in.ended) || in.stopped {
				return false
			}
		}
	}
	return true
}
