package grok

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

// accessLines returns varied lines of an access log in the combined format.
func accessLines(n int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	lines := make([]string, n)
	for i := range lines {
		client := fmt.Sprintf("%d.%d.%d.%d", random.IntN(224), random.IntN(256), random.IntN(256), random.IntN(256))
		lines[i] = fmt.Sprintf(`%s - %s [%02d/%s/2024:%02d:%02d:%02d +0000] "%s %s%d HTTP/1.1" %s %d "%s" "%s"`,
			pick(client, client, client, client, fmt.Sprintf("2001:db8::%x", random.IntN(1<<16)), "proxy.example.org"),
			pick("-", "-", "frank"), 1+random.IntN(28), pick("Mar", "Oct"), random.IntN(24), random.IntN(60), random.IntN(60),
			pick("GET", "GET", "POST"), pick("/api/v1/orders/", "/static/app.js?v=", "/café/"), random.IntN(1e6),
			pick("200", "200", "304", "404"), random.IntN(1e5), pick("-", "https://example.org/start?from=mail"),
			pick("curl/8.5.0", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/122.0.0.0 Safari/537.36"))
	}
	return lines
}

func BenchmarkCombinedAccessLog(b *testing.B) {
	filtertest.Benchmark(b, Spec(), "match = '%{COMBINEDAPACHELOG}'\nremove = 'message'", accessLines(4096)...)
}
