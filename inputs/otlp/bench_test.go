package otlp

import (
	"slices"
	"testing"

	"github.com/pipeline/pipeline/inputs/internal/inputtest"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
)

// BenchmarkRecord turns a record with an access line and two attributes into an event.
func BenchmarkRecord(b *testing.B) {
	const count = 500
	const line = `192.0.2.117 - - [01/Mar/2025:10:00:00 +0000] "GET /api/v1/orders/12345 HTTP/1.1" 200 5123 "https://www.example.com/" ` +
		`"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/120.0 Safari/537.36"`
	record := fixed(1, 1700000000123456789) + integer(2, 9) + field(3, "INFO") + field(5, field(1, line)) +
		attribute(6, "log.iostream", field(1, "stdout")) + attribute(6, "log.file.name", field(1, "access.log"))
	body := []byte(request(attribute(1, "service.name", field(1, "shop")), slices.Repeat([]string{record}, count)...))
	to := inputtest.NewTarget(b)
	batch := to.Room(1 << 20)
	d := decoder{w: transcode.Writer{Limit: 1 << 20}, to: to, maxRepeated: 1 << 20}
	for range b.N / count {
		batch.Reset()
		_, _ = d.decode(body, 0)
	}
}
