package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/pipeline/pipeline/e2e/harness"
)

// stresses are the end-to-end tests that put the memory limit under strain.
var stresses = []struct{ test, description string }{
	{"TestThousandStalledPipelinesStayUnderTheLimitAndLoseNothing", "1,000 pipelines stalled, then released"},
}

var peakLine = regexp.MustCompile(`peak resident memory: ([\d.]+ MiB of \d+)`)

// stress runs them at full size. Each fails if an event is lost or the limit is passed.
func (b *bench) stress() {
	table("Memory under stress", "Case", "Peak", "Goal")
	for _, s := range stresses {
		must(func(t harness.T) {
			command := exec.Command("go", "test", "-count=1", "-v", "-run", "^"+s.test+"$", "./e2e")
			command.Dir, command.Env = harness.Root(t), append(os.Environ(), "PIPELINE_TEST_FULL=1")
			out, err := command.CombinedOutput()
			var peaks []string
			for _, match := range peakLine.FindAllSubmatch(out, -1) {
				peaks = append(peaks, string(match[1]))
			}
			met := err == nil && len(peaks) > 0
			if !met {
				t.Logf("%s", out)
			}
			row(s.description, strings.Join(peaks, ", "), b.judge(s.description, "under the limit, nothing lost", met))
		})
	}
}
