package ruby

import (
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func BenchmarkCopyOneField(b *testing.B) {
	filtertest.Benchmark(b, Spec(), `code = 'event.set("agent", event.get("ua"))'`,
		`{"level":"info","ip":"192.0.2.7","method":"GET","path":"/users/7","status":200,"ua":"curl/8.5.0 (x86_64-pc-linux-gnu)"}`)
}
