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

// status streams the answer a pipeline at a time.
func (s *Server) status(w http.ResponseWriter, r *http.Request) error {
	wanted := r.URL.Query()["pipeline"]
	if err := s.checkPipelines(wanted); err != nil {
		return err
	}
	daemon := s.daemon.Status()
	id := newIdentity(daemon.Node, s.address)
	head, err := json.Marshal(describeDaemon(daemon, id, s.version, time.Now()))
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
		if encoder.Encode(describePipeline(&p, id, time.Now())) != nil {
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
			return refuse(http.StatusNotFound, "there is no such pipeline as %q; %s", name, settings.SuggestOrRefer(name, names, "`pipeline status`"))
		}
	}
	return nil
}

// stuckPipelines returns the names of those whose state is Stuck.
func (s *Server) stuckPipelines() []string {
	id := newIdentity(s.daemon.Status().Node, s.address)
	var names []string
	for p := range s.daemon.Pipelines() {
		if problems := diagnose(&p, id, time.Now()); len(problems) > 0 && problems[0].Severity == Stuck {
			names = append(names, p.Name)
		}
	}
	return names
}

func describeDaemon(d engine.Status, id identity, version string, now time.Time) Status {
	s := Status{Node: d.Node, Version: version, Time: now.UTC(), Started: d.Started.UTC(), Ready: d.Ready, Problems: diagnoseDaemon(d, id)}
	s.Memory.Limit = int64(d.Plan.Limit)
	s.Memory.Reserve = int64(d.Plan.Reserve)
	s.Memory.Resident = residentBytes()
	s.Reloads.Succeeded = d.Reloads.Succeeded
	s.Reloads.Failed = d.Reloads.Failed
	s.Reloads.Last = d.Reloads.Last.UTC()
	s.Reloads.LastFailed = d.Reloads.Error != ""
	for _, b := range d.Budgets {
		s.Budgets = append(s.Budgets, Budget(b))
	}
	return s
}

func describePipeline(p *pipelineStatus, id identity, now time.Time) Pipeline {
	d := Pipeline{Name: p.Name, State: OK, Problems: diagnose(p, id, now), Queue: p.Settings.Queue,
		Paused: p.Memory.Paused, PausedSeconds: seconds(p.Memory.PausedFor), Memory: describeAccount(p.Memory),
		DeadLetters: p.Log.DeadLettersHeld, Dropped: p.Log.Dropped, ConditionFailures: p.ConditionFailures}
	if len(d.Problems) > 0 {
		d.State = d.Problems[0].Severity
	}
	if p.Settings.Durable() {
		d.WAL = &WAL{Size: p.Log.WALSize, MaxSize: int64(p.Settings.WAL.MaxSize), First: p.Log.First, Next: p.Log.Next}
	}
	for i := range p.Inputs {
		d.Inputs = append(d.Inputs, describeInput(&p.Inputs[i]))
	}
	for i := range p.Filters {
		d.Filters = append(d.Filters, describeFilter(&p.Filters[i]))
	}
	for i := range p.Outputs {
		d.Outputs = append(d.Outputs, describeOutput(&p.Outputs[i], id.node, now))
	}
	return d
}

func describeInput(in *inputStatus) Input {
	d := Input{Component: Component{in.Name, in.Type, in.Listen}, Events: in.Events, Rejections: in.Rejections, Ended: in.Ended,
		Files: describeFiles(in.ComponentStatus), Activity: Activity{Rate: in.Recent.Rate, LastEvent: in.LastEvent.UTC()},
		CodecFailures: in.CodecFailures, Refusals: countsOf(in.Refusals), Dropped: countsOf(in.Dropped)}
	if connections, ok := measure(in.ComponentStatus, "input_connections"); ok {
		d.Connections = new(int64(connections))
	}
	return d
}

func countsOf[Reason comparable](byReason map[Reason]engine.Occurrences) map[Reason]int64 {
	if len(byReason) == 0 {
		return nil
	}
	counts := map[Reason]int64{}
	for reason, occurrences := range byReason {
		counts[reason] = occurrences.Count
	}
	return counts
}

func describeFilter(f *engine.FilterStatus) Filter {
	return Filter{Component: Component{Name: f.Label, Type: f.Type}, Events: f.Events, Failures: f.Failures, Dropped: f.Dropped,
		Seconds: f.Time.Seconds(), RecentEvents: f.RecentEvents, RecentFailures: f.RecentFailures, LastFailure: f.LastFailure.UTC(), Note: f.Note}
}

func describeOutput(o *outputStatus, node string, now time.Time) Output {
	q := o.Queue
	d := Output{Component: Component{o.Name, o.Type, o.Listen}, Events: q.Accepted, Committed: q.Committed, Lag: q.Lag,
		OldestSeconds: seconds(age(now, q.Oldest)), Unacked: q.Unacked, Redeliveries: q.Redeliveries,
		Memory: describeAccount(o.Memory), Delivery: describeAccount(o.Delivery), Stopped: q.Stopped != nil,
		Rejections: q.Rejections, LatestReason: q.LatestReason, LatestAt: q.LatestAt.UTC(),
		Activity: Activity{Rate: o.Recent.Rate, LastEvent: q.AcceptedAt.UTC()}, Waiting: q.Waiting, Dropped: q.Dropped,
		DeadLetters: q.DeadLettersHeld, DeadLetterReason: excerpt(unescapeAnswer(q.DeadLetterReason))}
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
