package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

const tailedFiles = 4

// tailJob is a backlog of files, to be sent on as JSON with each event's path.
type tailJob struct {
	name, config string
	// block is repeated to fill each file, and has the messages as its events.
	block    []byte
	messages []string
	// blocks is how many each file has for each second of -duration.
	blocks, goal float64
}

func plainTailJob() tailJob {
	job := tailJob{name: "tail, plain lines", config: "tail", blocks: 12, goal: 4}
	for _, line := range newCorpus(accessLine) {
		job.block = append(job.block, line...)
		job.messages = append(job.messages, strings.TrimSuffix(string(line), "\n"))
	}
	return job
}

// criTailJob is a Java service under containerd. One event in ten has a stack trace.
func criTailJob() tailJob {
	job := tailJob{name: "tail, CRI with multiline", config: "tail-cri", blocks: 2, goal: 3}
	r := rand.New(rand.NewPCG(1, 2))
	for i := range corpusLines {
		lines := []string{fmt.Sprintf("2025-03-01 10:%02d:%02d.%03d INFO [http-nio-8080-exec-%d] c.e.shop.OrderController : %s %s from %s answered %d",
			r.IntN(60), r.IntN(60), r.IntN(1000), r.IntN(20), method(r), urlPath(r), address(r), status(r))}
		if r.IntN(10) == 0 {
			lines = append(lines, `java.lang.IllegalStateException: order "`+address(r)+`" is closed`)
			for range 3 + r.IntN(15) {
				class := pick(r, "OrderService", "CartRepository", "RetryingClient")
				lines = append(lines, fmt.Sprintf("\tat com.example.shop.%s.apply(%s.java:%d)", class, class, r.IntN(900)))
			}
		}
		for _, line := range lines {
			job.block = fmt.Appendf(job.block, "2025-03-01T10:00:00.%09dZ stdout F %s\n", i, line)
		}
		job.messages = append(job.messages, strings.Join(lines, "\n"))
	}
	return job
}

func (b *bench) tail() {
	table("Tailing files: thousands of events a second (CPU seconds per million)", "Workload", "pipeline", "Fluent Bit", "Ratio", "Goal")
	for _, job := range []tailJob{plainTailJob(), criTailJob()} {
		must(func(t harness.T) { b.measureTail(t, job) })
	}
}

func (b *bench) measureTail(t harness.T, job tailJob) {
	logs, blocks := t.TempDir(), max(int(job.blocks*b.duration.Seconds()), 1)
	for i := range tailedFiles {
		// They are synced, so that no run shares the machine with their writing.
		file, err := os.Create(filepath.Join(logs, fmt.Sprint(i, ".log")))
		for n := 0; n < blocks && err == nil; n++ {
			_, err = file.Write(job.block)
		}
		if err != nil || file.Sync() != nil || file.Close() != nil {
			t.Fatalf("writing %s: %v", logs, err)
		}
	}
	events := int64(tailedFiles * blocks * len(job.messages))
	contenders := []func() result{tailTrial(ours(job.config, "", "@LOGS@", logs), events, job.check(logs, true), true)}
	for _, p := range b.peers {
		p.env = append(slices.Clone(p.env), "LOGS="+logs)
		if subject := p.running(job.config); subject != nil {
			contenders = append(contenders, tailTrial(subject, events, job.check(logs, false), false))
		}
	}
	results := b.compare(contenders...)
	if len(results) == 1 {
		row(job.name, results[0].String(), "", "no peer", "")
		return
	}
	ratio := results[0].rate() / results[1].rate()
	row(job.name, results[0].String(), results[1].String(), fmt.Sprintf("%.1fx", ratio),
		b.judge(job.name, fmt.Sprintf("%.0fx", job.goal), ratio >= job.goal))
}

// check accepts an object that has a whole message, under either program's name for it, and a file's path.
// Unless it must be exact, some of a message's lines will do.
func (job tailJob) check(logs string, exact bool) check {
	wanted := map[string]bool{}
	for _, message := range job.messages {
		wanted[message] = true
	}
	return func(line []byte) bool {
		var object map[string]any
		if json.Unmarshal(line, &object) != nil {
			return false
		}
		message, isOurs := object["message"].(string)
		if !isOurs {
			message, _ = object["log"].(string)
		}
		message = strings.TrimSuffix(message, "\n")
		holdsIt := func(whole string) bool { return strings.Contains("\n"+whole+"\n", "\n"+message+"\n") }
		known := wanted[message] || !exact && slices.ContainsFunc(job.messages, holdsIt)
		return known && bytes.Contains(line, []byte(filepath.Base(logs)))
	}
}

// tailTrial times a subject from its first event, so that its start does not count. Nor does the wait before each
// file's last multiline event is taken to be whole. Unless it must be exact, it may split one event in a thousand:
// Fluent Bit's multiline filter flushes on a timer, also in the middle of an event.
func tailTrial(start subject, events int64, check check, exact bool) func() result {
	return func() (r result) {
		must(func(t harness.T) {
			sink := newSink(t, check, 5*time.Millisecond)
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			took := make(chan time.Duration, 1)
			go func() {
				first := sink.reached(ctx, 1)
				took <- sink.reached(ctx, events-tailedFiles).Sub(first)
			}()
			process, _ := start(t, sink.address)
			arrived := events
			if !exact {
				harness.Eventually(t, "every event", func() bool { return sink.lines.Load() >= events })
				time.Sleep(3 * time.Second) // for the last flush
				arrived = min(sink.lines.Load(), events+events/1000)
			}
			sink.await(t, arrived)
			r = result{events: events, elapsed: <-took, cpu: process.CPU(), peak: process.PeakMemory()}
		})
		return r
	}
}

// reached returns the time at which so many lines have come, to a millisecond.
func (s *sink) reached(ctx context.Context, lines int64) time.Time {
	for s.lines.Load() < lines && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	return time.Now()
}

// idleFiles measures what following many files costs, and how soon a line in one of them is delivered.
func (b *bench) idleFiles() {
	const files, watch, lines = 10_000, 20 * time.Second, 100
	table("10,000 idle files, with a limit of 128 MiB", "Peak memory", "CPU", "A new line: median", "Slowest", "Goal")
	must(func(t harness.T) {
		logs := t.TempDir()
		write := func(i int) {
			file, err := os.OpenFile(filepath.Join(logs, fmt.Sprint(i, ".log")), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
			if err == nil {
				_, err = file.WriteString("a line\n")
			}
			if err != nil || file.Close() != nil {
				t.Fatalf("writing %s: %v", logs, err)
			}
		}
		for i := range files {
			write(i)
		}
		arrived := make(chan time.Time, files)
		sink := harness.NewSink(t, func([]byte) { arrived <- time.Now() })
		next := func() time.Time {
			select {
			case at := <-arrived:
				return at
			case <-time.After(harness.Patience):
				t.Fatalf("a line did not arrive")
				return time.Time{}
			}
		}
		process, _ := ours("tail", `memory.limit = "128MiB"`, "@LOGS@", logs)(t, sink.Address)
		for range files {
			next()
		}
		before := process.CPU()
		time.Sleep(watch)
		cpu := 100 * (process.CPU() - before).Seconds() / watch.Seconds()

		var took []time.Duration
		for r := rand.New(rand.NewPCG(1, 2)); len(took) < lines; time.Sleep(time.Duration(r.IntN(50)) * time.Millisecond) {
			began := time.Now()
			write(r.IntN(files))
			took = append(took, next().Sub(began))
		}
		slices.Sort(took)
		peak, slowest := process.PeakMemory(), took[lines-1]
		row(mib(peak), fmt.Sprintf("%.1f%%", cpu), ms(took[lines/2]), ms(slowest),
			b.judge("idle files", "2% CPU, 250 ms", cpu < 2 && slowest < 250*time.Millisecond && peak < 128<<20))
	})
}
