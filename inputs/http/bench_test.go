package http

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/intake"
)

// BenchmarkRequest posts 100 JSON lines of 200 bytes on one connection. The client allocates nothing.
func BenchmarkRequest(b *testing.B) {
	f := startVariant(b, smallBudget, "", variant{confirmation: intake.Queued, discards: true})
	body := strings.Repeat(`{"message":"`+strings.Repeat("x", 185)+"\"}\n", 100)
	request := fmt.Appendf(nil, "POST / HTTP/1.1\r\nHost: test\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	conn, answer := f.send(""), make([]byte, 1024)
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		_, _ = conn.Write(request)
		if n, err := conn.Read(answer); !bytes.HasSuffix(answer[:n], okBody) {
			b.Fatalf("got %q, %v", answer[:n], err)
		}
	}
}
