package merge

import (
	"fmt"
	"io"
	"testing"

	"github.com/pipeline/pipeline/core/wal"
)

const (
	benchEntries = 8192
	benchPayload = 16 << 10 // small, because the merge is paid for by the entry
)

// BenchmarkRead reads a whole log, payloads too, in arrival order and in time order. Writers are
// either level, or each lags so far behind the last that their readers are in different places.
func BenchmarkRead(b *testing.B) {
	b.Run("arrival", func(b *testing.B) {
		log := benchLog(b, 8, 0)
		readAll(b, log, func(load func(wal.Entry)) {
			for e, err := log.Read(0); err == nil; e, err = log.Read(e.Next) {
				load(e)
			}
		})
	})
	for _, writers := range []int{8, 64} {
		for _, lag := range []int{0, benchEntries / 2 / writers} {
			b.Run(fmt.Sprintf("time/writers=%d/lag=%d", writers, lag), func(b *testing.B) {
				log := benchLog(b, writers, lag)
				readAll(b, log, func(load func(wal.Entry)) {
					for m := New(log, At(0), Options{}); ; {
						head, wait, err := m.Next()
						switch {
						case err != nil:
							b.Fatal(err)
						case wait == nil:
							load(head.Entry)
						case !closed(wait.Grown):
							return
						}
					}
				})
			})
		}
	}
}

func benchLog(b *testing.B, writers, lag int) *wal.Log {
	log, err := wal.Open(wal.Options{Dir: b.TempDir()})
	must(b, err)
	b.Cleanup(func() { must(b, log.Close()) })
	interleave(testLog{Log: log, t: b}, writers, benchEntries, lag, make([]byte, benchPayload))
	return log
}

func readAll(b *testing.B, log *wal.Log, pass func(load func(wal.Entry))) {
	buffer, loaded := make([]byte, benchPayload), 0
	b.SetBytes(benchEntries * benchPayload)
	for b.Loop() {
		pass(func(e wal.Entry) {
			if _, err := io.ReadFull(log.Payload(e), buffer[:e.Size]); err == nil && e.Count > 0 {
				loaded++
			}
		})
	}
	if loaded != b.N*benchEntries {
		b.Fatalf("loaded %d entries in %d passes", loaded, b.N)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(loaded), "ns/entry")
}
