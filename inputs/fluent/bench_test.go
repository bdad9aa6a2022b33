package fluent

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/inputs/internal/inputtest"
)

// BenchmarkEntry turns an entry with ten fields into an event.
func BenchmarkEntry(b *testing.B) {
	const count = 100
	record := object(str("ts"), str("2025-03-01T10:00:00Z"), str("level"), str("info"), str("ip"), str("192.0.2.117"), str("method"), str("GET"),
		str("path"), str("/api/v1/orders/12345"), str("status"), "\xcc\xc8", str("bytes"), "\xcd\xaa\xbb", str("took"), "\xcb\x3f\xbf\x7c\xed\x91\x68\x72\xb0",
		str("cached"), "\xc3", str("ua"), str("curl/8.5.0 (x86_64-pc-linux-gnu)"))
	wire := []byte(array(str("t"), bin(strings.Repeat(array(precise, record), count))))
	r := &recorder{Target: inputtest.NewTarget(b)}
	s := newStream(r, limits{event: 1 << 20, message: 1 << 20}, nil, r.Memory)
	_, _, _ = s.decode(wire)
	batch := r.Room(256 << 10)
	for range b.N / count {
		batch.Reset()
		_, _, _ = s.decode(wire)
	}
}
