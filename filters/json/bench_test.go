package json

import (
	"strconv"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

const request = `{"time":"2024-03-10T12:00:00.123Z","level":"info","service":"checkout","host":"web-17","method":"GET","path":"/api/v1/orders/1234",` +
	`"status":200,"bytes":5120,"duration_ms":12.5,"user":{"id":42,"name":"frank"},"trace_id":"4bf92f3577b34da6a3ce929d0e0e4736","msg":"request served"}`

func BenchmarkLine(b *testing.B) { filtertest.Benchmark(b, Spec(), "remove = 'message'", " "+request) }

func BenchmarkFieldOfAnObject(b *testing.B) {
	filtertest.Benchmark(b, Spec(), "field = 'log'\nremove = 'log'", `{"stream":"stdout","log":`+strconv.Quote(request)+`}`)
}
