package e2e

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestStuckOTLPOutputsKeepTheMemoryLimitWithWideEvents(t *testing.T) {
	t.Parallel()
	listen := harness.Address(t)
	sink := harness.NewSink(t, func([]byte) {})
	sink.Stall()
	output := `{ type = "otlp", name = "o%d", url = "http://` + sink.Address + `", max_in_flight = 16, timeout = "1s" }`
	d := harness.Start(t, fmt.Sprintf(`memory.limit = "64MiB"
[[pipeline]]
name = "main"
queue = "wal"
input = [{ type = "tcp", listen = %q, codec = "json" }]
output = [%s]`, listen, repeatNumbered(3, output, ",")))
	wide := "{" + repeatNumbered(100_000, `"%x":1`, ",") + "}\n"
	if _, err := io.WriteString(harness.Dial(t, listen), strings.Repeat(wide, 12)); err != nil {
		t.Fatal(err)
	}
	d.AwaitLog("no answer within the timeout")
	d.CheckMemory(64)
}
