package engine

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/internal/transport/bus"
	"github.com/pipeline/pipeline/internal/wait"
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
	logger        *slog.Logger
	node, dataDir string
	started       time.Time
	memory        *memory
	quotas        *quotas
	workers       *workers
	scratch       *event.Allowance // of the groups that workers have
	bus           bus.Bus
	samples       chain.SampleStore
	inspector     *inspector

	current     atomic.Pointer[generation]
	reloads     atomic.Pointer[Reloads]
	ready       atomic.Bool
	taps        atomic.Int32
	inputsEnded chan struct{}
	checkInputs chan struct{} // asks watchInputs to look again
	// failed ends, with the cause, when an output has made it pointless to go on.
	failed context.Context
	fail   context.CancelCauseFunc

	// The two deadlines of [Daemon.Stop]. They bound a reload that is under way too.
	deliveryDeadline, exitDeadline         context.Context
	passDeliveryDeadline, passExitDeadline context.CancelFunc

	control     sync.Mutex // held to start, reload, seek and begin to stop
	dataDirLock io.Closer
	shutdowns   map[string]*shutdown // of the pipelines that are stopping, by name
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
		options: options, logger: options.Log, node: c.Node, dataDir: string(c.DataDir), started: time.Now(),
		memory: newMemory(options.LimitHeap), quotas: newQuotas(string(c.DataDir)), workers: new(workers),
		inputsEnded: make(chan struct{}), checkInputs: make(chan struct{}, 1), shutdowns: map[string]*shutdown{},
		scratch: event.NewAllowance(int(c.Plan.Scratch)), inspector: newInspector(),
	}
	d.failed, d.fail = context.WithCancelCause(context.Background())
	d.exitDeadline, d.passExitDeadline = context.WithCancel(context.Background())
	d.deliveryDeadline, d.passDeliveryDeadline = context.WithCancel(d.exitDeadline)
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
	if d.dataDirLock, err = queue.LockDataDir(d.dataDir); err != nil {
		return err
	}
	c := d.current.Load().config
	d.logger.Info("memory is split", "limit", c.Plan.Limit.String(), "reserve", c.Plan.Reserve.String(),
		"inputs", c.Plan.Inputs.String(), "queues", c.Plan.Queues.String(), "delivery", c.Plan.Delivery.String(),
		"workers", c.Plan.Workers)
	if err := d.applyLocked(ctx, c); err != nil {
		return errors.Join(err, d.dataDirLock.Close())
	}
	d.ready.Store(true)
	go d.watchInputs()
	d.logger.Info("ready", "pipelines", len(c.Pipelines), "data_dir", d.dataDir, "node", d.node)
	return nil
}

// Ready reports whether everything listens and no shutdown has begun.
func (d *Daemon) Ready() bool { return d.ready.Load() }

// InputsEnded is closed once every input has reached the end of its source.
func (d *Daemon) InputsEnded() <-chan struct{} { return d.inputsEnded }

// Failed is closed once an output can never be written again. The daemon should then be stopped, and
// [Daemon.Stop] returns the cause.
func (d *Daemon) Failed() <-chan struct{} { return d.failed.Done() }

func (d *Daemon) noteInputEnded() {
	select {
	case d.checkInputs <- struct{}{}:
	default:
	}
}

func (d *Daemon) watchInputs() {
	for {
		select {
		case <-d.checkInputs:
		case <-d.exitDeadline.Done():
			return
		}
		if d.allInputsEnded() {
			close(d.inputsEnded)
			return
		}
	}
}

func (d *Daemon) allInputsEnded() bool {
	if !d.current.Load().allInputsEnded() {
		return false
	}
	d.control.Lock() // a reload under way may bring new ones
	defer d.control.Unlock()
	return d.current.Load().allInputsEnded()
}

// allInputsEnded leaves out the inputs that other pipelines feed, unless there are no others.
func (g *generation) allInputsEnded() bool {
	fed, ended := false, false
	for _, p := range g.pipelines {
		for _, in := range p.parts.Load().inputs {
			if in.config.Address != "" {
				fed = true
				continue
			}
			// One that was stopped has not reached its end: a reload is about to bring its successor.
			if !wait.IsClosed(in.ended) || in.stopped.Load() {
				return false
			}
			ended = true
		}
	}
	return ended || !fed
}
