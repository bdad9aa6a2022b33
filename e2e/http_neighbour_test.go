package e2e

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestSlowHTTPBodiesLeaveANeighbourItsDescriptorsAndStatusNamesTheCause(t *testing.T) {
	oracle := harness.NewOracle()
	sink, slow, healthy := harness.NewSink(t, oracle.Observe), harness.Address(t), harness.Address(t)
	d := harness.New(t, fmt.Sprintf(`
[[pipeline]]
name = "web"
input = [{ type = "http", listen = %q }]
output = [{ type = "stdout" }]
[[pipeline]]
name = "neighbour"
queue = "wal"
input = [{ type = "http", listen = %q }]
output = [{ type = "tcp", address = %q }]
`, slow, healthy, sink.Address))
	d.Prepare = func(command *exec.Cmd) {
		command.Args = []string{"sh", "-c", `ulimit -n 100 && exec "$0" run`, command.Path}
		command.Path = "/bin/sh"
	}
	d.Start()
	for range 110 {
		_, _ = io.WriteString(harness.Dial(t, slow), "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 200\r\n\r\na\n")
	}
	harness.Eventually(t, "status names the cause", func() bool { return strings.Contains(d.Command("status").Stdout, "DESCRIPTOR_LIMIT") })
	if status, err := oracle.Post(oneShotClient(harness.Patience), "http://"+healthy, 0, 10, 100); status != 200 {
		t.Fatalf("the neighbour answered %d, %v", status, err)
	}
	oracle.ExactlyOnce(t)
	d.Stop()
}
