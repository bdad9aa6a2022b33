package main

import (
	"fmt"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// mostGrowth is "about ten times", with room for the noise between runs.
const mostGrowth = 13

// scaling shows that ten times as much of something costs about ten times as much, at most.
func (b *bench) scaling() {
	table("Ten times as much", "Of", "Measure", "Before", "After", "Growth", "Goal")
	report := func(what, measure string, before, after float64) {
		row(what, measure, fmt.Sprintf("%.3g", before), fmt.Sprintf("%.3g", after), fmt.Sprintf("%.1fx", after/before),
			b.judge("ten times the "+what, fmt.Sprint(mostGrowth, "x"), after <= mostGrowth*before))
	}
	relay := relayJob()

	r := b.compare(relay.trial(ours("relay", ""), b.duration/3), relay.trial(ours("relay", ""), b.duration*10/3))
	report("events", "CPU seconds", r[0].cpu.Seconds(), r[1].cost()*10*float64(r[0].events)/1e6)

	// In the next two, each connection or pipeline is taken to carry the same number of events.
	few, many := relay, relay
	few.load, many.load = overTCP(400), overTCP(4000)
	r = b.compare(few.trial(ours("relay", ""), b.duration), many.trial(ours("relay", ""), b.duration))
	report("connections (400)", "CPU seconds for 10,000 events on each", r[0].cost()*4, r[1].cost()*40)

	pipelines := func(n int) func() result {
		spread := relay
		spread.load = overTCP(n)
		return spread.trial(func(t harness.T, destination string) (*harness.Process, []string) {
			config, addresses := relays(t, n, destination)
			return harness.Start(t, config).Process, addresses
		}, b.duration)
	}
	r = b.compare(pipelines(10), pipelines(100))
	report("pipelines (10)", "CPU seconds for a million events in each", r[0].cost()*10, r[1].cost()*100)

	fields := func(n int) func() result {
		w := workloads()[1]
		w.line = wideJSONLine(n)
		return w.job().trial(ours("json", ""), b.duration)
	}
	r = b.compare(fields(20), fields(200))
	report("fields in an event (20)", "CPU seconds per million", r[0].cost(), r[1].cost())

	const events = 500_000
	readyBefore, drainBefore := backlog(relay, events)
	readyAfter, drainAfter := backlog(relay, 10*events)
	report("WAL backlog (100 MB)", "milliseconds to start", readyBefore.Seconds()*1000, readyAfter.Seconds()*1000)
	report("WAL backlog (100 MB)", "seconds to start and deliver", drainBefore.Seconds(), drainAfter.Seconds())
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
