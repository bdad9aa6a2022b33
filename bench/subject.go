package main

import (
	"embed"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

//go:embed configs peers
var files embed.FS

// A subject starts a program that delivers to the given address, and returns where it listens.
type subject func(t harness.T, destination string) (p *harness.Process, addresses []string)

// template returns a config with its placeholders filled in: the ports, and pairs of name and value.
func template(t harness.T, name, listen, destination string, more ...string) string {
	text, err := files.ReadFile(name)
	if err != nil {
		t.Fatalf("%v", err)
	}
	_, in, _ := net.SplitHostPort(listen)
	_, out, _ := net.SplitHostPort(destination)
	return strings.NewReplacer(append(more, "@IN@", in, "@OUT@", out)...).Replace(string(text))
}

// ours is the daemon with one of configs/, after some top-level settings.
func ours(config, settings string, placeholders ...string) subject {
	return func(t harness.T, destination string) (*harness.Process, []string) {
		listen := harness.Address(t)
		text := template(t, "configs/"+config+".toml", listen, destination, placeholders...)
		if strings.Contains(text, "@PLUGIN@") {
			text = strings.ReplaceAll(text, "@PLUGIN@", harness.Build(t, "./bench/relayplugin"))
		}
		return harness.Start(t, settings+"\n"+text).Process, []string{listen}
	}
}

// relays returns a config of n relay pipelines, and where they listen.
func relays(t harness.T, n int, destination string) (config string, addresses []string) {
	var text strings.Builder
	for i := range n {
		addresses = append(addresses, harness.Address(t))
		text.WriteString(template(t, "configs/relay.toml", addresses[i], destination, `"bench"`, fmt.Sprintf(`"p%d"`, i)))
	}
	return text.String(), addresses
}

// peer is another program that does the same jobs.
type peer struct {
	name, program, suffix string
	args                  []string
	env                   []string
	version               string
}

func findPeers() (found []peer) {
	rsyslog := peer{name: "rsyslog", program: "rsyslogd", suffix: ".rsyslog.conf", args: []string{"-n", "-iNONE", "-f"}}
	// jemalloc nearly halves rsyslog's CPU time.
	if libraries, _ := filepath.Glob("/usr/lib/*/libjemalloc.so.2"); len(libraries) > 0 {
		rsyslog.env = []string{"LD_PRELOAD=" + libraries[0]}
	}
	for _, p := range []struct {
		peer
		versionFlag string
	}{
		{peer{name: "Fluent Bit", program: "fluent-bit", suffix: ".fluent-bit.yaml", args: []string{"-c"}}, "--version"},
		{rsyslog, "-v"},
	} {
		out, err := exec.Command(p.program, p.versionFlag).Output()
		if err != nil {
			fmt.Printf("%s is not measured: %v\n", p.name, err)
			continue
		}
		p.version, _, _ = strings.Cut(string(out), "\n")
		found = append(found, p.peer)
	}
	return found
}

// running returns the peer with its config for a job, or nil if it has none.
func (p peer) running(job string) subject {
	name := "peers/" + job + p.suffix
	if _, err := fs.Stat(files, name); err != nil {
		return nil
	}
	return func(t harness.T, destination string) (*harness.Process, []string) {
		listen, dir := harness.Address(t), t.TempDir()
		path := filepath.Join(dir, filepath.Base(name))
		text := template(t, name, listen, destination, "@DIR@", dir, "@PEERS@", filepath.Join(harness.Root(t), "bench", "peers"))
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatalf("%v", err)
		}
		command := exec.Command(p.program, append(p.args, path)...)
		command.Env = append(os.Environ(), p.env...)
		process := harness.Spawn(t, command)
		harness.Eventually(t, p.name+" to listen", func() bool {
			conn, err := net.Dial("tcp", listen)
			if process.Exited() {
				t.Fatalf("%s exited", p.name)
			}
			return err == nil && conn.Close() == nil
		})
		return process, []string{listen}
	}
}

// result is one run.
type result struct {
	events       int64
	elapsed, cpu time.Duration
	peak         int64
	took         []time.Duration
}

func (r result) rate() float64 { return float64(r.events) / r.elapsed.Seconds() }

// cost is CPU seconds per million events.
func (r result) cost() float64 { return r.cpu.Seconds() / float64(r.events) * 1e6 }

func (r result) String() string { return fmt.Sprintf("%.0f (%.2f)", r.rate()/1000, r.cost()) }

// job is what is sent, how, and what must come out.
type job struct {
	lines corpus
	load  load
	check check
	// newSink, if not nil, replaces the sink that takes lines over TCP.
	newSink func(harness.T, check, time.Duration) *sink
}

// trial returns the means to time a subject at a job, from the first byte sent to the last received.
func (j job) trial(start subject, duration time.Duration) func() result {
	if j.newSink == nil {
		j.newSink = newSink
	}
	return func() (r result) {
		must(func(t harness.T) {
			sink := j.newSink(t, j.check, 5*time.Millisecond)
			process, addresses := start(t, sink.address)
			idle := process.CPU()
			sent := j.load.run(t, addresses, j.lines, duration)
			elapsed := sink.await(t, sent.events).Sub(sent.began)
			r = result{sent.events, elapsed, process.CPU() - idle, process.PeakMemory(), sent.took}
		})
		return r
	}
}

// must ends the benchmark if f fails: a wrong result has no speed.
func must(f func(harness.T)) {
	if err := harness.Scope(f); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
