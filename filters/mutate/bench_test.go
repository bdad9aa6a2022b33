package mutate

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

// Each object has ten fields and about 200 bytes, and its values vary in length.
func BenchmarkSetOneFieldAndRemoveOne(b *testing.B) {
	const plain = `{"id":%d,"time":"2024-03-10T12:00:00Z","level":"%s","service":"checkout","host":"web-%d",` +
		`"path":"/api/orders/%d","status":200,"ms":%d.5,"user":"%s","message":"request served"}`
	for _, shape := range [][3]string{
		{"plain", "", ""},
		{"escapes", "request served", `\"GET\"\tserved\n`},
		{"non-ASCII", "request served", "servi à 東京"},
		{"nested", `"path":"/api/orders/%d"`, `"url":{"ids":[%d,2],"q":{"a":null}}`},
		{"spaced", `":`, `": `},
	} {
		random, objects := rand.New(rand.NewPCG(1, 2)), make([]string, 4096)
		for i := range objects {
			objects[i] = fmt.Sprintf(strings.ReplaceAll(plain, shape[1], shape[2]), i*997, []string{"info", "error"}[random.IntN(2)],
				random.IntN(20), random.IntN(1e6), random.IntN(300), "franziska.meyer"[:4+random.IntN(12)])
		}
		b.Run(shape[0], func(b *testing.B) {
			filtertest.Benchmark(b, Spec(), "set = { env = 'prod' }\nremove = 'host'", objects...)
		})
	}
}
