package main

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

func (b *bench) latency() {
	table("Latency", "From and to", "Thousands of events a second", "p50", "p99", "Goal")
	for _, c := range []struct {
		name, config string
		goal         time.Duration
	}{{"socket to destination, memory queues", "relay", 10 * time.Millisecond}, {"socket to destination, WAL", "durable", 25 * time.Millisecond}} {
		if b.rates[c.config] == 0 {
			b.rates[c.config] = b.compare(relayJob().trial(ours(c.config, ""), b.duration))[0].rate()
		}
		rate := b.rates[c.config] / 2
		runs := make([]result, b.runs)
		for i := range runs {
			runs[i] = b.paced(ours(c.config, ""), rate)
		}
		r := medianBy(runs, func(r result) float64 { return float64(percentile(r.took, 99)) })
		row(c.name, fmt.Sprintf("%.0f", r.rate()/1000), ms(percentile(r.took, 50)), ms(percentile(r.took, 99)),
			b.judge(c.name, "p99 under "+c.goal.String(), percentile(r.took, 99) < c.goal && r.rate() >= 0.9*rate))
	}

	job := relayJob()
	job.load = overHTTP("text/plain")
	acked := b.compare(job.trial(ours("writers", "", "@ORDER@", "arrival"), b.duration))[0]
	row("POST of 100 events to its synced 200, 16 connections", fmt.Sprintf("%.0f", acked.rate()/1000),
		ms(percentile(acked.took, 50)), ms(percentile(acked.took, 99)), "")
}

// paced sends at a steady rate, and notes the delay of the first line of each read. A line bears
// the time at which its block went to the socket, so waiting for the socket counts.
func (b *bench) paced(start subject, rate float64) (r result) {
	const lineSize, stampSize, connections, linesPerBlock = 200, 19, 4, 500
	must(func(t harness.T) {
		sink := newSink(t, func(line []byte) bool {
			sent, err := strconv.ParseInt(string(line[:min(stampSize, len(line))]), 10, 64)
			r.took = append(r.took, time.Since(time.Unix(0, sent)))
			return err == nil && len(line) == lineSize-1
		}, 0)
		_, addresses := start(t, sink.address)

		line := append(bytes.Repeat([]byte{'x'}, lineSize-1), '\n')
		var blocks [connections][]byte
		var began [connections]time.Time
		interval := time.Duration(connections * linesPerBlock / rate * float64(time.Second))
		steady := load{connections: connections, linesPerBlock: linesPerBlock, send: func(c *connection, n int, _ []byte) (bool, error) {
			if n == 0 {
				blocks[c.id], began[c.id] = bytes.Repeat(line, linesPerBlock), time.Now()
			}
			time.Sleep(time.Until(began[c.id].Add(time.Duration(n) * interval)))
			stamp := strconv.FormatInt(time.Now().UnixNano(), 10)
			for at := 0; at < len(blocks[c.id]); at += lineSize {
				copy(blocks[c.id][at:], stamp)
			}
			_, err := c.Write(blocks[c.id])
			return true, err
		}}
		sent := steady.run(t, addresses, make(corpus, linesPerBlock), b.duration)
		r.events, r.elapsed = sent.events, sink.await(t, sent.events).Sub(sent.began)
	})
	return r
}

func percentile(delays []time.Duration, p int) time.Duration {
	slices.Sort(delays)
	return delays[len(delays)*p/100]
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
