package wal

import (
	"fmt"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

// unsynced is how much the benchmarks have waiting for a sync, as an input account would allow.
const unsynced = 8 << 20

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func reportCPU(b *testing.B, since time.Duration, size int) {
	b.ReportMetric(float64(cpuTime(b)-since)/float64(b.N*size), "cpu-ns/B")
}

// BenchmarkAppend writes to the real disk, with segments filled, committed and deleted as it goes.
// Several entries a sync, with a sync running nearly all the time, show that the two overlap.
func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{4 << 10, 64 << 10, 256 << 10} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			var syncs, syncing atomic.Int64
			l, err := Open(Options{Dir: b.TempDir(), MaxSize: 1 << 30, OnSync: func(d time.Duration) {
				syncs.Add(1)
				syncing.Add(int64(d))
			}})
			must(b, err)
			l.Commit("out", Cursor{})
			l.Start()
			payload, window := make([]byte, size), make(chan struct{}, unsynced/size)
			done := func(e Entry, _ error) {
				l.Commit("out", Cursor{Position: e.Next})
				<-window
			}
			b.SetBytes(int64(size))
			b.ReportAllocs()
			cpu := cpuTime(b)
			for b.Loop() {
				window <- struct{}{}
				if err := l.Append(Entry{Count: size / 200}, payload, Normal, done); err != nil {
					b.Fatal(err)
				}
			}
			reportCPU(b, cpu, size)
			b.ReportMetric(float64(b.N)/float64(syncs.Load()), "entries/sync")
			b.ReportMetric(100*float64(syncing.Load())/float64(b.Elapsed()), "%syncing")
			must(b, l.Close())
		})
	}
}

// BenchmarkDisk is the yardstick for BenchmarkAppend: the same bytes, written and synced in turn to
// plain files.
func BenchmarkDisk(b *testing.B) {
	payload, path := make([]byte, unsynced), filepath.Join(b.TempDir(), "plain")
	b.SetBytes(maxSegment)
	cpu := cpuTime(b)
	for b.Loop() {
		file, err := vfs.OS{}.Create(path)
		must(b, err)
		for at := int64(0); at < maxSegment; at += unsynced {
			must(b, file.WritePairAt(nil, payload, at))
			must(b, file.Sync())
		}
		must(b, file.Close())
	}
	reportCPU(b, cpu, maxSegment)
}
