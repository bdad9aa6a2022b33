package admin

import (
	"cmp"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/intake"
)

// scrape is one answer to /metrics. The format keeps a family's samples together, so it holds the
// snapshots of all pipelines, at about a kilobyte each.
type scrape struct {
	exposition
	now       time.Time
	daemon    engine.Status
	pipelines []engine.PipelineStatus
	families  map[string]bool
}

func (s *Server) metrics(w http.ResponseWriter, r *http.Request) error {
	if err := s.scrapes.take(r.Context(), "scrape"); err != nil {
		return err
	}
	defer s.scrapes.end()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	m := scrape{exposition: exposition{w: buffered(w)}, families: map[string]bool{},
		daemon: s.daemon.Status(), pipelines: slices.Collect(s.daemon.Pipelines()), now: time.Now()}
	m.ofDaemon(s.version)
	m.ofInputs()
	m.ofPipelines()
	m.ofFilters()
	m.ofQueues()
	m.ofCertificates()
	m.ofComponents()
	m.ofProcess()
	_ = m.w.Flush() // it fails only if the client has gone
	return nil
}

func (m *scrape) family(name, help string) {
	m.families[name] = true
	m.exposition.family(name, help)
}

func (m *scrape) ofDaemon(version string) {
	d := m.daemon
	single := func(name, help string, value float64, labels ...string) {
		m.family(name, help)
		m.sample(value, labels...)
	}
	single("build_info", "Always 1, labelled with the version.", 1, "version", version, "go_version", runtime.Version())
	single("ready", "Whether everything listens and no shutdown has begun.", truth(d.Ready))
	single("memory_limit_bytes", "The most that the process may hold resident.", float64(d.Plan.Limit))
	single("config_last_reload_successful", "0 while the latest reload has failed.", truth(d.Reloads.Error == ""))
	single("config_reloads_total", "Reloads of the config.", float64(d.Reloads.Succeeded), "result", "success")
	m.sample(float64(d.Reloads.Failed), "result", "failure")
	m.family("budget_bytes", "The size of the budget.")
	for _, b := range d.Budgets {
		m.sample(float64(b.Size), "budget", b.Name)
	}
	m.family("budget_used_bytes", "Bytes charged to the budget.")
	for _, b := range d.Budgets {
		m.sample(float64(b.Used), "budget", b.Name)
	}
}

type (
	pipelineStatus = engine.PipelineStatus
	inputStatus    = engine.InputStatus
	outputStatus   = engine.OutputStatus
)

func (m *scrape) ofInputs() {
	each := func(name, help string, write func(*pipelineStatus, *inputStatus)) {
		m.family(name, help)
		for i := range m.pipelines {
			for j := range m.pipelines[i].Inputs {
				write(&m.pipelines[i], &m.pipelines[i].Inputs[j])
			}
		}
	}
	simple := func(name, help string, value func(*pipelineStatus, *inputStatus) float64) {
		each(name, help, func(p *pipelineStatus, in *inputStatus) { m.sample(value(p, in), "pipeline", p.Name, "input", in.Name) })
	}
	simple("input_events_total", "Events received.",
		func(_ *pipelineStatus, in *inputStatus) float64 { return float64(in.Events) })
	simple("input_repeats_total", "Requests from upstream writers that were dropped as duplicates.",
		func(_ *pipelineStatus, in *inputStatus) float64 { return float64(in.Repeats) })
	simple("input_paused", "Whether the input is paused at its pipeline's high watermark.",
		func(p *pipelineStatus, _ *inputStatus) float64 { return truth(p.Memory.Paused) })
	simple("input_paused_seconds_total", "Time spent paused.",
		func(p *pipelineStatus, _ *inputStatus) float64 { return p.Memory.PausedFor.Seconds() })
	each("input_rejections_total", "Times that the input had to wait for memory, disk or descriptors, by reason.", func(p *pipelineStatus, in *inputStatus) {
		m.byReason(in.Rejections, p.Name, "input", in.Name, accounting.InputPressure)
	})
	each("input_refusals_total", "Requests and connections that were refused or had to wait, by reason.", func(p *pipelineStatus, in *inputStatus) {
		m.byReason(countsOf(in.Refusals), p.Name, "input", in.Name, intake.Unauthorized)
	})
	simple("input_codec_failures_total", "Events that the codec could not decode, and that continued as tagged text.",
		func(_ *pipelineStatus, in *inputStatus) float64 { return float64(in.CodecFailures) })
}

func (m *scrape) ofPipelines() {
	each := func(name, help string, walOnly bool, value func(*pipelineStatus) int64) {
		m.family(name, help)
		for i := range m.pipelines {
			if p := &m.pipelines[i]; !walOnly || p.Settings.Durable() {
				m.sample(float64(value(p)), "pipeline", p.Name)
			}
		}
	}
	each("input_memory_used_bytes", "Memory that the pipeline's inputs hold.", false,
		func(p *pipelineStatus) int64 { return p.Memory.Used })
	each("input_memory_pinned_bytes", "The part of it that connections and unfinished frames hold.", false,
		func(p *pipelineStatus) int64 { return p.Memory.Pinned })
	each("descriptors_used", "File descriptors that the pipeline holds of its share.", false,
		func(p *pipelineStatus) int64 { return p.Descriptors.Used })
	each("scratch_used_bytes", "Bytes of scratch disk that unfinished lines and bodies hold.", false,
		func(p *pipelineStatus) int64 { return p.Scratch.Used })
	each("unfiltered_events", "Events that the last stop saved before the filters, and that are still to be read back.", false,
		func(p *pipelineStatus) int64 { return p.Log.Unfiltered })
	each("condition_failures_total", "Times that a condition failed on an event, and so counted as false.", false,
		func(p *pipelineStatus) int64 { return p.ConditionFailures })
	each("dead_letters_total", "Events that an output has rejected permanently.", false,
		func(p *pipelineStatus) int64 { return p.Log.DeadLetters })
	each("dead_letters_held_events", "Dead letters on disk.", false,
		func(p *pipelineStatus) int64 { return p.Log.DeadLettersHeld })
	each("wal_size_bytes", "The size of the WAL.", true,
		func(p *pipelineStatus) int64 { return p.Log.WALSize })
	each("wal_max_size_bytes", "The size of the WAL at which inputs wait.", true,
		func(p *pipelineStatus) int64 { return int64(p.Settings.WAL.MaxSize) })
	each("wal_read_bytes_total", "Bytes read back from the WAL.", true,
		func(p *pipelineStatus) int64 { return p.Log.WALReadBytes })
	each("wal_failed", "Whether the pipeline refuses input because its WAL cannot be written.", true,
		func(p *pipelineStatus) int64 {
			return int64(truth(p.Log.Refusal != nil && p.Log.Refusal.Reason == accounting.WALFailed))
		})

	m.family("dropped_events_total", "Events that were lost or truncated, by reason.")
	for i := range m.pipelines {
		p := &m.pipelines[i]
		for _, reason := range sortedKeys(p.Log.Dropped) {
			m.sample(float64(p.Log.Dropped[reason]), "pipeline", p.Name, "reason", reason)
		}
	}
	m.ofSyncs()
}

func (m *scrape) ofFilters() {
	each := func(name, help string, value func(*engine.FilterStatus) float64) {
		m.family(name, help)
		for i := range m.pipelines {
			p := &m.pipelines[i]
			for j := range p.Filters {
				m.sample(value(&p.Filters[j]), "pipeline", p.Name, "filter", p.Filters[j].Label)
			}
		}
	}
	each("filter_events_total", "Events given to the filter.", func(f *engine.FilterStatus) float64 { return float64(f.Events) })
	each("filter_failures_total", "Events that the filter failed on.", func(f *engine.FilterStatus) float64 { return float64(f.Failures) })
	each("filter_dropped_total", "Events that the filter dropped.", func(f *engine.FilterStatus) float64 { return float64(f.Dropped) })
	each("filter_seconds_total", "Time spent in the filter, waits included.", func(f *engine.FilterStatus) float64 { return f.Time.Seconds() })
	each("filter_panics_total", "Panics of the filter or its condition.", func(f *engine.FilterStatus) float64 { return float64(f.Panics) })
}

func (m *scrape) ofCertificates() {
	m.family("tls_certificate_expiry_timestamp_seconds", "When the certificate expires, in Unix time.")
	write := func(pipeline, kind string, c *engine.ComponentStatus) {
		for _, certificate := range c.Certificates {
			m.sample(float64(certificate.NotAfter.Unix()), "pipeline", pipeline, kind, c.Name, "key", certificate.Key)
		}
	}
	for i := range m.pipelines {
		p := &m.pipelines[i]
		for j := range p.Inputs {
			write(p.Name, "input", &p.Inputs[j].ComponentStatus)
		}
		for j := range p.Outputs {
			write(p.Name, "output", &p.Outputs[j].ComponentStatus)
		}
	}
}

func (m *scrape) ofSyncs() {
	const name = "wal_sync_duration_seconds"
	m.family(name, "Time taken by syncs of the WAL.")
	m.kind = "histogram"
	m.families[name+"_bucket"], m.families[name+"_sum"], m.families[name+"_count"] = true, true, true
	var bounds []string
	for _, bound := range engine.HistogramBounds {
		bounds = append(bounds, strconv.FormatFloat(bound, 'g', -1, 64))
	}
	for i := range m.pipelines {
		p := &m.pipelines[i]
		if !p.Settings.Durable() {
			continue
		}
		for j, count := range p.Syncs.Buckets {
			m.suffixed("_bucket", float64(count), "pipeline", p.Name, "le", bounds[j])
		}
		m.suffixed("_bucket", float64(p.Syncs.Count), "pipeline", p.Name, "le", "+Inf")
		m.suffixed("_sum", p.Syncs.Seconds, "pipeline", p.Name)
		m.suffixed("_count", float64(p.Syncs.Count), "pipeline", p.Name)
	}
}

func (m *scrape) ofQueues() {
	each := func(name, help string, write func(pipeline string, o *outputStatus)) {
		m.family(name, help)
		for i := range m.pipelines {
			for j := range m.pipelines[i].Outputs {
				write(m.pipelines[i].Name, &m.pipelines[i].Outputs[j])
			}
		}
	}
	count := func(name, help string, value func(*outputStatus) int64) {
		each(name, help, func(p string, o *outputStatus) { m.sample(float64(value(o)), "pipeline", p, "output", o.Name) })
	}
	count("queue_memory_used_bytes", "Bytes that the queue holds.", func(o *outputStatus) int64 { return o.Memory.Used })
	count("queue_memory_share_bytes", "An equal share of the queues budget.", func(o *outputStatus) int64 { return o.Memory.Share })
	count("queue_memory_floor_bytes", "Bytes that no other queue can take from it.", func(o *outputStatus) int64 { return o.Memory.Floor })
	count("queue_memory_max_bytes", "The most that it can hold by borrowing.", func(o *outputStatus) int64 { return o.Memory.Max })
	count("queue_lag_events", "Events after the output's committed position.", func(o *outputStatus) int64 { return o.Queue.Lag })
	count("queue_waiting_events", "Events that the output has yet to deliver.", func(o *outputStatus) int64 { return o.Queue.Waiting })
	count("queue_unacked_deliveries", "Deliveries that are not yet acknowledged.", func(o *outputStatus) int64 { return int64(o.Queue.Unacked) })
	count("queue_stopped", "Whether an oversized event has stopped the queue.",
		func(o *outputStatus) int64 { return int64(truth(o.Queue.Stopped != nil)) })
	count("output_events_total", "Events that the output has accepted.", func(o *outputStatus) int64 { return o.Queue.Accepted })
	count("output_dropped_events_total", "Events that the output has lost because it drops when it is full.",
		func(o *outputStatus) int64 { return o.Queue.Dropped })
	count("output_dead_letters_total", "Events of the output that became dead letters.", func(o *outputStatus) int64 { return o.Queue.DeadLetters })
	count("output_redeliveries_total", "Deliveries that were retried.", func(o *outputStatus) int64 { return o.Queue.Redeliveries })
	count("order_late_events_total", "Events that were delivered out of time order.", func(o *outputStatus) int64 { return o.Queue.Late })
	each("queue_oldest_event_age_seconds", "Time since the oldest undelivered event was received.", func(p string, o *outputStatus) {
		m.sample(age(m.now, o.Queue.Oldest).Seconds(), "pipeline", p, "output", o.Name)
	})
	each("queue_rejections_total", "Times that the queue had no room for a batch, by reason.", func(p string, o *outputStatus) {
		m.byReason(o.Queue.Rejections, p, "output", o.Name, accounting.MemoryQuota, accounting.BudgetExhausted)
	})
	each("order_blocked", "Whether time order waits for this writer.", m.blocked)
}

func (m *scrape) blocked(pipeline string, o *outputStatus) {
	if o.Settings.Order != "time" {
		return
	}
	// The log calls the local writer "".
	writers := map[string]bool{m.daemon.Node: false}
	for _, writer := range o.Settings.Writers {
		writers[cmp.Or(writer, m.daemon.Node)] = false
	}
	if !o.Queue.BlockedSince.IsZero() {
		writers[cmp.Or(o.Queue.BlockedOn, m.daemon.Node)] = true
	}
	for _, writer := range sortedKeys(writers) {
		m.sample(truth(writers[writer]), "pipeline", pipeline, "output", o.Name, "writer", writer)
	}
}

// byReason writes the usual reasons even at zero, so that a rate sees their first increase.
func (m *scrape) byReason(counts map[accounting.Reason]int64, pipeline, kind, name string, usual ...accounting.Reason) {
	for _, reason := range usual {
		m.sample(float64(counts[reason]), "pipeline", pipeline, kind, name, "reason", string(reason))
	}
	for _, reason := range sortedKeys(counts) {
		if !slices.Contains(usual, reason) {
			m.sample(float64(counts[reason]), "pipeline", pipeline, kind, name, "reason", string(reason))
		}
	}
}

// ofProcess writes the go_ and process_ families that every Go service has.
func (m *scrape) ofProcess() {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	families, _ := registry.Gather() // with no descriptor left for /proc, the rest is wanted all the more
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(m.w, family)
	}
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K {
	if len(m) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(m))
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// age is 0 for the zero time, and for one that another machine's clock puts in the future.
func age(now, since time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return max(0, now.Sub(since))
}
