package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/settings"
)

// Status is the answer of /api/v1/status. It holds counters, from which clients work out rates.
type Status struct {
	Node    string    `json:"node"`
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	Started time.Time `json:"started"`
	Ready   bool      `json:"ready"`
	Memory  struct {
		Limit   int64 `json:"limit_bytes"`
		Reserve int64 `json:"reserve_bytes"`
		// Resident is 0 where the system does not tell.
		Resident int64 `json:"resident_bytes,omitempty"`
	} `json:"memory"`
	Budgets []Budget `json:"budgets"`
	Reloads struct {
		Succeeded int64     `json:"succeeded"`
		Failed    int64     `json:"failed"`
		Last      time.Time `json:"last,omitzero"`
	} `json:"reloads"`
	Problems  []Problem  `json:"problems,omitempty"`
	Pipelines []Pipeline `json:"pipelines,omitempty"`
}

// Budget is the inputs, the queues or the delivery budget.
type Budget struct {
	Name string `json:"name"`
	Used int64  `json:"used_bytes"`
	Size int64  `json:"size_bytes"`
}

// Account is one's part in a budget.
type Account struct {
	Used   int64 `json:"used_bytes"`
	Pinned int64 `json:"pinned_bytes,omitempty"`
	Floor  int64 `json:"floor_bytes"`
	Max    int64 `json:"max_bytes"`
}

// Pipeline is a pipeline in a [Status].
type Pipeline struct {
	Name string `json:"name"`
	// State is the worst severity among its problems, or OK.
	State         Severity         `json:"state"`
	Problems      []Problem        `json:"problems,omitempty"`
	Queue         string           `json:"queue"`
	Paused        bool             `json:"paused"`
	PausedSeconds float64          `json:"paused_seconds"`
	Memory        Account          `json:"memory"`
	WAL           *WAL             `json:"wal,omitempty"`
	DeadLetters   int64            `json:"dead_letters"`
	Dropped       map[string]int64 `json:"dropped,omitempty"`
	Inputs        []Input          `json:"inputs"`
	Filters       []Component      `json:"filters,omitempty"`
	Outputs       []Output         `json:"outputs"`
}

// WAL is a pipeline's log on disk. It holds the offsets from First up to Next.
type WAL struct {
	Size    int64  `json:"size_bytes"`
	MaxSize int64  `json:"max_size_bytes"`
	First   uint64 `json:"first_offset"`
	Next    uint64 `json:"next_offset"`
}

// Component names an input, a filter or an output.
type Component struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Listen string `json:"listen,omitempty"`
}

// Input is an input in a [Status].
type Input struct {
	Component
	Events      int64                       `json:"events"`
	Connections *int64                      `json:"connections,omitempty"`
	Files       *Files                      `json:"files,omitempty"`
	Rejections  map[accounting.Reason]int64 `json:"rejections,omitempty"`
	Ended       bool                        `json:"ended,omitempty"`
}

// Output is an output and its queue in a [Status].
type Output struct {
	Component
	Events        int64                       `json:"events"`
	Committed     uint64                      `json:"committed_offset"`
	Lag           int64                       `json:"lag_events"`
	OldestSeconds float64                     `json:"oldest_event_age_seconds"`
	Unacked       int                         `json:"unacked_deliveries"`
	Redeliveries  int64                       `json:"redeliveries"`
	Memory        Account                     `json:"memory"`
	Delivery      Account                     `json:"delivery_memory"`
	Stopped       bool                        `json:"stopped,omitempty"`
	BlockedOn     string                      `json:"blocked_on,omitempty"`
	Rejections    map[accounting.Reason]int64 `json:"rejections,omitempty"`
	LatestReason  accounting.Reason           `json:"latest_reason,omitempty"`
	LatestAt      time.Time                   `json:"latest_reason_time,omitzero"`
}

// status streams the answer a pipeline at a time.
func (s *Server) status(w http.ResponseWriter, r *http.Request) error {
	wanted := r.URL.Query()["pipeline"]
	if err := s.checkPipelines(wanted); err != nil {
		return err
	}
	daemon := s.daemon.Status()
	head, err := json.Marshal(describeDaemon(daemon, s.version, time.Now()))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	out := buffered(w) // keeps the first error, which can only be that the client has gone
	_, _ = out.Write(bytes.TrimSuffix(head, []byte("}")))
	_, _ = out.WriteString(`,"pipelines":[` + "\n")
	encoder, separator := json.NewEncoder(out), ""
	for p := range s.daemon.Pipelines() {
		if len(wanted) > 0 && !slices.Contains(wanted, p.Name) {
			continue
		}
		_, _ = out.WriteString(separator)
		separator = ","
		if encoder.Encode(describePipeline(&p, daemon.Node, time.Now())) != nil {
			break
		}
	}
	_, _ = out.WriteString("]}\n")
	_ = out.Flush()
	return nil
}

func (s *Server) checkPipelines(wanted []string) error {
	if len(wanted) == 0 {
		return nil
	}
	var names []string
	for p := range s.daemon.Pipelines() {
		names = append(names, p.Name)
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return refuse(http.StatusNotFound, "there is no such pipeline as %q; %s", name, settings.Suggest(name, names))
		}
	}
	return nil
}

func describeDaemon(d engine.Status, version string, now time.Time) Status {
	s := Status{Node: d.Node, Version: version, Time: now.UTC(), Started: d.Started.UTC(), Ready: d.Ready, Problems: diagnoseDaemon(d)}
	s.Memory.Limit, s.Memory.Reserve, s.Memory.Resident = int64(d.Plan.Limit), int64(d.Plan.Reserve), residentBytes()
	s.Reloads.Succeeded, s.Reloads.Failed, s.Reloads.Last = d.Reloads.Succeeded, d.Reloads.Failed, d.Reloads.Last.UTC()
	for _, b := range d.Budgets {
		s.Budgets = append(s.Budgets, Budget(b))
	}
	return s
}

func describePipeline(p *pipelineStatus, node string, now time.Time) Pipeline {
	d := Pipeline{Name: p.Name, State: OK, Problems: diagnose(p, node, now), Queue: p.Settings.Queue,
		Paused: p.Memory.Paused, PausedSeconds: seconds(p.Memory.PausedFor), Memory: describeAccount(p.Memory),
		DeadLetters: p.Log.DeadLettersHeld, Dropped: p.Log.Dropped}
	if len(d.Problems) > 0 {
		d.State = d.Problems[0].Severity
	}
	if p.Settings.Durable() {
		d.WAL = &WAL{Size: p.Log.WALSize, MaxSize: int64(p.Settings.WAL.MaxSize), First: p.Log.First, Next: p.Log.Next}
	}
	for _, in := range p.Inputs {
		input := Input{Component: Component{in.Name, in.Type, in.Listen}, Events: in.Events, Rejections: in.Rejections, Ended: in.Ended}
		if connections, ok := measure(in.ComponentStatus, "input_connections"); ok {
			input.Connections = new(int64(connections))
		}
		input.Files = describeFiles(in.ComponentStatus)
		d.Inputs = append(d.Inputs, input)
	}
	for _, f := range p.Filters {
		d.Filters = append(d.Filters, Component{Name: f.Label, Type: f.Type})
	}
	for i := range p.Outputs {
		d.Outputs = append(d.Outputs, describeOutput(&p.Outputs[i], node, now))
	}
	return d
}

func describeOutput(o *outputStatus, node string, now time.Time) Output {
	q := o.Queue
	d := Output{Component: Component{o.Name, o.Type, o.Listen}, Events: q.Accepted, Committed: q.Committed, Lag: q.Lag,
		OldestSeconds: seconds(age(now, q.Oldest)), Unacked: q.Unacked, Redeliveries: q.Redeliveries,
		Memory: describeAccount(o.Memory), Delivery: describeAccount(o.Delivery), Stopped: q.Stopped != nil,
		Rejections: q.Rejections, LatestReason: q.LatestReason, LatestAt: q.LatestAt.UTC()}
	if !q.BlockedSince.IsZero() {
		d.BlockedOn = cmp.Or(q.BlockedOn, node)
	}
	return d
}

func describeAccount(u accounting.Usage) Account {
	return Account{Used: u.Used, Pinned: u.Pinned, Floor: u.Floor, Max: u.Max}
}

func measure(c engine.ComponentStatus, name string) (float64, bool) {
	for _, metric := range c.Metrics {
		if metric.Name == name {
			return metric.Value, true
		}
	}
	return 0, false
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// residentBytes returns 0 where there is no /proc.
func residentBytes() int64 {
	statm, _ := os.ReadFile("/proc/self/statm")
	fields := strings.Fields(string(statm))
	if len(fields) < 2 {
		return 0
	}
	pages, _ := strconv.ParseInt(fields[1], 10, 64)
	return pages * int64(os.Getpagesize())
}
