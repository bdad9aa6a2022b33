package main

import (
	"fmt"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// about is the room that "about ten times" leaves for the noise between runs.
const about = 1.3

// scaling shows that ten times as much of something costs about ten times as much, at most. For
// what brings events with it, that is to say that the cost of an event stays.
func (b *bench) scaling() {
	table("Ten times as much", "Of", "Measure", "Before", "After", "Growth", "Goal")
	report := func(what, measure string, before, after, most float64) {
		row(what, measure, fmt.Sprintf("%.3g", before), fmt.Sprintf("%.3g", after), fmt.Sprintf("%.1fx", after/before),
			b.judge("ten times the "+what, fmt.Sprintf("%.3gx", most), after <= most*before))
	}
	perEvent := func(what string, most float64, before, after func() result) {
		r := b.compare(before, after)
		report(what, "CPU seconds per million events", r[0].cost(), r[1].cost(), most)
	}
	relay := relayJob()
	spread := func(connections int, start subject) func() result {
		job := relay
		job.load = overTCP(connections)
		return job.trial(start, b.duration)
	}
	pipelines := func(n int) func() result {
		return spread(n, func(t harness.T, destination string) (*harness.Process, []string) {
			config, addresses := relays(t, n, destination)
			return harness.Start(t, config).Process, addresses
		})
	}
	fields := func(n int) func() result {
		w := workloads()[1]
		w.line = wideJSONLine(n)
		return w.job().trial(ours("json", ""), b.duration)
	}
	perEvent("events", about, relay.trial(ours("relay", ""), b.duration/3), relay.trial(ours("relay", ""), b.duration*10/3))
	perEvent("connections (from 400)", about, spread(400, ours("relay", "")), spread(4000, ours("relay", "")))
	perEvent("pipelines (from 10)", about, pipelines(10), pipelines(100))
	perEvent("fields in an event (from 20)", 10*about, fields(20), fields(200))

	const events = 500_000
	readyBefore, drainBefore := backlog(relay, events)
	readyAfter, drainAfter := backlog(relay, 10*events)
	report("WAL backlog (from 100 MB)", "milliseconds to start", readyBefore.Seconds()*1000, readyAfter.Seconds()*1000, 10*about)
	report("WAL backlog (from 100 MB)", "seconds to start and deliver", drainBefore.Seconds(), drainAfter.Seconds(), 10*about)
}

// backlog fills a WAL while its destination is down, and times the next start.
func backlog(relay job, events int) (ready, drained time.Duration) {
	must(func(t harness.T) {
		listen := harness.Address(t)
		config := func(destination string) string {
			return template(t, "configs/durable.toml", listen, destination, `queue = "wal"`, "queue = \"wal\"\nwal.max_size = \"4GiB\"")
		}
		d := harness.Start(t, config(harness.Address(t)))
		conn, blocks := harness.Dial(t, listen), relay.lines.blocks(1000)
		for i := range events / 1000 {
			if _, err := conn.Write(blocks[i%len(blocks)]); err != nil {
				t.Fatalf("%v", err)
			}
		}
		d.AwaitMetric(float64(events), "pipeline_queue_lag_events")
		d.Stop()

		sink := newSink(t, relay.check, 5*time.Millisecond)
		d.Configure(config(sink.address))
		began := time.Now()
		ready = timeToReady(t, d, listen)
		drained = sink.await(t, int64(events)).Sub(began)
	})
	return ready, drained
}
