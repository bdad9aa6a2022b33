package filtertest

import (
	"log/slog"
	"slices"
	"syscall"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Benchmark reports the CPU time that it takes to read an event, filter it, pack it and encode it.
func Benchmark(b *testing.B, spec sdk.Spec[sdk.Filter], settings string, events ...string) {
	const groupSize = 64
	filter := settingstest.Build(b, spec, settings)
	if opener, ok := filter.(sdk.Opener); ok {
		if err := opener.Open(b.Context(), sdk.Env{Log: slog.Default()}); err != nil {
			b.Fatal(err)
		}
	}
	var runners []*Runner
	for group := range slices.Chunk(slices.Repeat(events, groupSize/len(events)+1), groupSize) {
		runners = append(runners, NewRunner(filter, group...))
	}
	runner, batch := NewRunner(filter), event.NewBatch(nil)
	for _, r := range runners { // so that a regular expression has met its texts
		runner.span = r.span
		runner.Run(b)
	}
	var encoded []byte
	b.ReportAllocs()
	b.ResetTimer()
	start, done := cpuTime(b), 0
	for i := 0; done < b.N; i++ {
		runner.span = runners[i%len(runners)].span
		batch.Reset()
		for _, e := range runner.Run(b) {
			batch.Append(e)
		}
		encoded = encoded[:0]
		for e := range event.Events(batch.Span()) {
			encoded = e.AppendJSON(encoded)
		}
		done += runner.span.Count
	}
	b.ReportMetric(float64(cpuTime(b)-start)/float64(done), "cpu-ns/event")
}

func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}
