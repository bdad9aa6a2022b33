// Package config is the model of a config, whatever its syntax. A front end, such as package toml,
// turns text into a [Tree]. [Build] checks the tree and returns a [Config], whose components are
// built but not opened. All that this package knows of a type of component comes from its spec.
package config

import (
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Config is a valid config.
type Config struct {
	Settings
	Pipelines []*Pipeline
	Plan      Plan
	// Warnings are about what is valid but unlikely to be wanted.
	Warnings []string
}

// Settings are the top-level keys, but for [[pipeline]].
type Settings struct {
	DataDir         sdk.FilePath  `toml:"data_dir" default:"data" help:"Where WALs, dead letters and saved queues are kept. One daemon locks it."`
	Node            string        `toml:"node" help:"This node's name as a writer. Default: the host name."`
	ShutdownTimeout time.Duration `toml:"shutdown_timeout" default:"25s" min:"100ms" help:"How long a stop may take. What is undelivered by then is saved in data_dir."`
	Admin           Admin         `toml:"admin" help:"The listener for metrics, status and commands."`
	Log             Log           `toml:"log" help:"The daemon's own log, on stderr."`
	Memory          Memory        `toml:"memory" help:"The memory limit, and how it is split."`
}

// Admin is the [admin] table.
type Admin struct {
	Listen string     `toml:"listen" default:"127.0.0.1:9600" help:"The address. Any other than loopback needs a token. Empty turns the listener off."`
	Token  sdk.Secret `toml:"token" help:"The bearer token that requests must carry, except for /healthz and /readyz."`
	Pprof  bool       `toml:"pprof" help:"Serve Go's profiler at /debug/pprof/."`
	// LastPort, if it is above that of Listen, lets the first free port up to it be taken.
	LastPort int `toml:"-"`
}

// Log is the [log] table.
type Log struct {
	Level  string `toml:"level" default:"info" enum:"debug,info,warn,error" help:"The least severe level that is logged."`
	Format string `toml:"format" default:"text" enum:"text,json" help:"How lines are written."`
}

// Memory is the [memory] table.
type Memory struct {
	Limit         sdk.Size `toml:"limit" min:"64MiB" help:"The most that the whole process may hold resident. Default: 256MiB and what large dictionaries and patterns need, or three quarters of the cgroup's limit if that is less."`
	HighWatermark float64  `toml:"high_watermark" default:"0.8" min:"0.05" max:"0.95" help:"How full a pipeline's input memory is when its inputs pause."`
	LowWatermark  float64  `toml:"low_watermark" default:"0.6" min:"0" max:"0.95" help:"How full a pipeline's input memory is when its inputs resume."`
	Inputs        Portion  `toml:"inputs" default:"30%" help:"The memory for connections, and for events that have not reached the WAL or the queues yet: a share of what the reserve leaves, or a size."`
	Queues        Portion  `toml:"queues" default:"50%" help:"The budget of events that wait for outputs."`
	Delivery      Portion  `toml:"delivery" default:"20%" help:"The budget of outputs' encoded requests."`
}

// Pipeline is a [[pipeline]].
type Pipeline struct {
	PipelineSettings
	Inputs  []*Input
	Filters []*Filter
	Outputs []*Output
	Tests   []Test
	// Upstream are the pipelines that send to this one. They form no cycle.
	Upstream []*Pipeline
	// Logstash says that the components come from a Logstash config.
	Logstash bool
}

// PipelineSettings are a pipeline's keys, but for its components and tests.
type PipelineSettings struct {
	Name  string `toml:"name" required:"true" help:"Its name in metrics, commands and data_dir: letters, digits, _, - and dots."`
	Queue string `toml:"queue" default:"memory" enum:"memory,wal" help:"Whether events wait in memory alone, or are synced to a write-ahead log first."`
	WAL   struct {
		MaxSize sdk.Size      `toml:"max_size" default:"1GiB" min:"1MiB" help:"The size at which inputs wait for outputs."`
		Retain  time.Duration `toml:"retain" default:"0s" help:"How long delivered events are kept for a seek, while there is room."`
	} `toml:"wal" help:"The write-ahead log, in data_dir/wal/NAME, with queue = \"wal\"."`
	DeadLetters struct {
		MaxSize sdk.Size `toml:"max_size" default:"1GiB" min:"4KiB" help:"The size at which an output that rejects events waits for a replay or a purge."`
	} `toml:"dead_letters" help:"Events that an output has rejected permanently."`
}

// Durable reports whether the pipeline has a WAL.
func (p PipelineSettings) Durable() bool { return p.Queue == "wal" }

// Condition is a test of an event, in the language of the config that it came from.
type Condition interface {
	// Match is called concurrently.
	Match(e *event.Event) bool
	// String returns the condition as it was written.
	String() string
}

// Input is a [[pipeline.input]].
type Input struct {
	InputSettings
	Component[sdk.Input]
	// Address is where other pipelines send to it, if they can.
	Address string
}

// InputSettings are the keys that every input takes.
type InputSettings struct {
	Name string `toml:"name" help:"Its name in metrics and in @metadata. Default: the type."`
	Ack  string `toml:"ack" default:"queued" enum:"queued,delivered" help:"With memory queues, whether senders are acknowledged once events are queued, or once every output has answered. With a WAL it is after the sync."`
}

// Filter is a [[pipeline.filter]]: a component, or a group if it has no Instance.
type Filter struct {
	FilterSettings
	Component[sdk.Filter]
	// Condition selects the events for Instance or Then. It is nil for every event.
	Condition  Condition
	Then, Else []*Filter
}

// FilterSettings are the keys that every filter takes.
type FilterSettings struct {
	Name string `toml:"name" help:"Its name in logs and metrics. Default: the type."`
}

// Output is a [[pipeline.output]].
type Output struct {
	OutputSettings
	Component[sdk.Output]
	// Condition selects the output's events. It is nil for every event.
	Condition Condition
	// Destinations are the addresses of the inputs that it sends to, if any.
	Destinations []string
}

// OutputSettings are the keys that every output takes.
type OutputSettings struct {
	Name   string       `toml:"name" help:"Its name in metrics and commands, and the key of its position in the WAL. Default: the type."`
	Fields []event.Path `toml:"fields" help:"The fields that it gets, and that its templates see beside @metadata. Default: every field."`
	Batch  struct {
		MaxEvents int           `toml:"max_events" default:"4096" min:"1" help:"The most events in a delivery."`
		MaxSize   sdk.Size      `toml:"max_size" default:"1MiB" min:"1" max:"1GiB" help:"The most bytes in a delivery of several events."`
		Linger    time.Duration `toml:"linger" default:"5ms" help:"How long a delivery that is not full waits for more events."`
	} `toml:"batch" help:"How events are grouped into deliveries."`
	WhenFull        string        `toml:"when_full" default:"block" enum:"block,drop" help:"Whether a full queue pauses the pipeline's inputs, or this output drops events and counts them."`
	WhenOversized   string        `toml:"when_oversized" enum:"stop,dead_letter" help:"Whether an event too large for this output's queue stops the output, or becomes a dead letter. Default: stop with a WAL, and dead_letter with memory queues."`
	MaxInFlight     int           `toml:"max_in_flight" default:"1" min:"1" help:"How many deliveries may be in flight at once. 1 keeps strict order."`
	MaxQueuedEvents int           `toml:"max_queued_events" min:"0" help:"The most events that its queue holds in memory. Default: only its memory is limited."`
	AckTimeout      time.Duration `toml:"ack_timeout" help:"How long a delivery may be in flight before it is retried. Default: no limit."`
	Order           string        `toml:"order" default:"arrival" enum:"arrival,time" help:"Deliver as events arrived, or merge the writers by time, which needs a WAL."`
	Writers         []string      `toml:"writers" help:"With order = \"time\", the writers to wait for from the start."`
	MaxWait         time.Duration `toml:"max_wait" help:"With order = \"time\", how long a silent writer holds the others back. Default: no limit."`
}

// Test is a [[pipeline.test]].
type Test struct {
	TestSettings
	// Position is FILE:LINE.
	Position string
}

// TestSettings are a test case's keys.
type TestSettings struct {
	Name    string           `toml:"name" required:"true" help:"What the case shows."`
	Line    *string          `toml:"line" help:"The event to start from, as the line codec would give it."`
	JSON    *string          `toml:"json" help:"The event to start from, as the json codec would give it."`
	Event   map[string]any   `toml:"event" help:"The event to start from, as a table of fields, which may include @metadata."`
	Expect  []map[string]any `toml:"expect" help:"For each resulting event, fields and the values that they must have."`
	Absent  []event.Path     `toml:"absent" help:"Fields that no resulting event may have."`
	Dropped bool             `toml:"dropped" help:"Whether the filters must drop the event."`
	Outputs *[]string        `toml:"outputs" help:"The names of exactly the outputs that must get an event."`
}
