package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/e2e/internal/racemode"
)

func appendToLog(t *testing.T, path string, text []byte) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = file.Write(text)
		_ = file.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestManyFilesFitTheLimitAndRepeatNothingAtARestart(t *testing.T) {
	t.Parallel()
	files, logs, oracle := harness.Scale(1000, 10_000), t.TempDir(), harness.NewOracle()
	writeToEach := func() {
		for i := range files {
			lines, expect := oracle.Lines(i, 2, 100)
			appendToLog(t, filepath.Join(logs, fmt.Sprint("service-", i, ".log")), lines)
			expect()
		}
	}
	sink := harness.NewSink(t, oracle.Observe)
	d := harness.New(t, fmt.Sprintf(`memory.limit = "128MiB"
[[pipeline]]
name = "logs"
input = { type = "file", paths = ["%[1]s/*.log", "%[1]s/none/*"], start = "beginning", max_open_files = 500 }
output = { type = "tcp", address = %[2]q }`, logs, sink.Address))
	for range 2 {
		writeToEach()
		d.Start()
		writeToEach()
		oracle.ExactlyOnce(t)
		if open := d.Descriptors(); open > 550 {
			t.Errorf("%d descriptors are open", open)
		}
		status := d.Command("status").Stdout
		for _, want := range []string{fmt.Sprintf("499 of %d,000 files open, 0B behind", files/1000), "finds no file for 1 pattern"} {
			if !strings.Contains(status, want) {
				t.Errorf("status lacks %q:\n%s", want, status)
			}
		}
		d.CheckMemory(128)
		d.Stop()
	}
}

func TestARotationBetweenLogstashsStopAndTheFirstStartLosesNothing(t *testing.T) {
	t.Parallel()
	logs, oracle := t.TempDir(), harness.NewOracle()
	path, sincedb := filepath.Join(logs, "app.log"), filepath.Join(logs, "sincedb")
	appendToLog(t, path, []byte("Logstash has read this\n"))
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	inode := info.Sys().(*syscall.Stat_t).Ino
	appendToLog(t, sincedb, fmt.Appendf(nil, "%d 0 0 %d %.6f %s\n", inode, info.Size(), float64(time.Now().UnixMicro())/1e6, path))
	written := 0
	write := func() {
		lines, expect := oracle.Lines(0, 100, 100)
		appendToLog(t, path, lines)
		written += len(lines)
		expect()
	}
	write()
	if err := os.Rename(path, path+".1"); err != nil {
		t.Fatal(err)
	}
	write()

	host, port, _ := net.SplitHostPort(harness.NewSink(t, oracle.Observe).Address)
	d := harness.New(t, "[[pipeline]]\nname = 'logs'\nlogstash = 'logs.conf'")
	replaceFile(t, d.Dir, "logs.conf", fmt.Sprintf(`input { file { path => "%s/*.log" sincedb_path => %q } }
output { tcp { host => %q port => %s codec => line { format => "%%{message}" } } }`, logs, sincedb, host, port))
	d.Start()
	oracle.ExactlyOnce(t)
	read, gaps := d.Metric("pipeline_input_file_read_bytes_total"), d.Metric("pipeline_input_file_gaps_total")
	if int(read) != written || gaps != 0 {
		t.Errorf("%v bytes of %d were read, with %v gaps", read, written, gaps)
	}
	d.Stop()
}

func TestReadingALargeFileStaysUnderTheLimitAndEnds(t *testing.T) {
	t.Parallel()
	const lineSize = 256
	size, path := harness.Scale(int64(128<<20), 10<<30), filepath.Join(t.TempDir(), "large.log")
	block := bytes.Repeat([]byte(strings.Repeat("x", lineSize-1)+"\n"), 4096)
	for range size / int64(len(block)) {
		appendToLog(t, path, block)
	}
	listener, err := net.Listen("tcp", harness.Address(t))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var received atomic.Int64
	d := harness.Start(t, fmt.Sprintf(`memory.limit = "64MiB"
[[pipeline]]
name = "logs"
input = { type = "file", paths = [%q], mode = "read" }
output = { type = "tcp", address = %q, codec = "line" }`, path, listener.Addr()))
	d.AwaitMetric(1, "pipeline_input_paused") // nothing is taken yet, so every budget fills
	peak := d.PeakMemory()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			n, _ := io.Copy(io.Discard, conn)
			received.Store(n)
			_ = conn.Close()
		}
	}()
	for range 1 + size>>30 { // each call has the patience for a GiB on a slow machine
		peak = max(peak, d.PeakUntilExit())
	}
	if status := d.Wait(); status != 0 {
		t.Fatalf("the daemon exited with %d", status)
	}
	harness.Eventually(t, "the connection's end", func() bool { return received.Load() > 0 })
	t.Logf("peak resident memory: %.1f MiB", float64(peak)/(1<<20))
	if received.Load() != size || peak > 64<<20 && !racemode.Enabled() {
		t.Errorf("%d bytes of %d arrived, with a peak of %d", received.Load(), size, peak)
	}
}
