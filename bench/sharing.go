package main

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// keeps prints a row for a rate that must stay above a part of another.
func (b *bench) keeps(name string, r, base result, least float64) {
	goal := ""
	if least > 0 {
		goal = b.judge(name, fmt.Sprintf("%.0f%%", 100*least), r.rate() >= least*base.rate())
	}
	row(name, r.String(), fmt.Sprintf("%.0f%%", 100*r.rate()/base.rate()), mib(r.peak), goal)
}

func keepsTable(title string) {
	table(title, "Case", "Thousands a second (CPU seconds per million)", "Of the first", "Peak memory", "Goal")
}

func (b *bench) connections() {
	few, many := relayJob(), relayJob()
	many.load = overTCP(4000)
	results := b.compare(few.trial(ours("relay", ""), b.duration), many.trial(ours("relay", ""), b.duration))
	keepsTable("Relay over many connections")
	b.keeps("4 connections", results[0], results[0], 0)
	b.keeps("4,000 connections", results[1], results[0], 0.5)
}

func (b *bench) isolation() {
	job := relayJob()
	besideStuck := func(t harness.T, destination string) (*harness.Process, []string) {
		stalled := harness.NewSink(t, func([]byte) {})
		stalled.Stall()
		stuck, flooded := relays(t, 1, stalled.Address)
		listen := harness.Address(t)
		d := harness.Start(t, stuck+template(t, "configs/relay.toml", listen, destination))
		conn, block := harness.Dial(t, flooded[0]), bytes.Join(job.lines, nil)
		go func() {
			for range 250 { // a gigabyte at most; the write fails once the connection is closed
				if _, err := conn.Write(block); err != nil {
					return
				}
			}
		}()
		d.AwaitMetric(1, "pipeline_queue_rejections_total", `pipeline="p0"`)
		d.AwaitMetric(1, "pipeline_input_paused", `pipeline="p0"`)
		return d.Process, []string{listen}
	}
	results := b.compare(job.trial(ours("relay", ""), b.duration), job.trial(besideStuck, b.duration))
	keepsTable("Relay beside a stuck pipeline")
	b.keeps("alone", results[0], results[0], 0)
	b.keeps("beside one that is stuck and full", results[1], results[0], 0.5)
}

func (b *bench) order() {
	keepsTable("Time order, through a WAL")
	for _, writers := range []int{8, 64} {
		job := relayJob()
		job.load = asWriters(writers)
		results := b.compare(
			job.trial(ours("writers", "", "@ORDER@", "arrival"), b.duration),
			job.trial(ours("writers", "", "@ORDER@", "time"), b.duration))
		name, goal := fmt.Sprintf("%d writers, arrival order", writers), 0.0
		if writers == 8 {
			goal = 0.5
		}
		b.keeps(name, results[0], results[0], 0)
		b.keeps(strings.Replace(name, "arrival", "time", 1), results[1], results[0], goal)
	}
}

// asWriters makes each connection a writer, which ends by declaring that nothing more will come.
func asWriters(writers int) load {
	headers := func(c *connection, sequence int, name string, at time.Time) string {
		return fmt.Sprintf("Pipeline-Writer: w%d\r\nPipeline-Sequence: %d\r\n%s: %d\r\n", c.id, sequence, name, at.UnixNano())
	}
	return load{
		connections: writers, linesPerBlock: 500,
		send: func(c *connection, n int, block []byte) (bool, error) {
			return c.post(headers(c, n+1, "Pipeline-Time", time.Now()), block)
		},
		finish: func(c *connection, n int) error {
			_, err := c.post(headers(c, n, "Pipeline-Frontier", time.Now().Add(time.Hour)), nil)
			return err
		},
	}
}
