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
	{"TestFloodingConnectionsWaitOutAStallUnderTheLimit", "1,000 connections flood while the destination stalls for 15 s"},
	{"TestUnfinishedLinesBeyondTheLimitHoldNobodyUpAndArriveWhole", "5,000 connections each hold 60 KB of an unfinished line"},
	{"TestThousandStalledPipelinesStayUnderTheLimitAndLoseNothing", "1,000 pipelines stall, and are released"},
	{"TestLargePOSTsToAStalledPipelineAreDeliveredWholeOrRefusedWhole", "100 POSTs of 5 MiB at once, stalled"},
	{"TestClientsThatGiveUpOnAStalledPipelineLeaveNothingBehind", "2,000 POSTs whose clients give up, stalled"},
	{"TestManyBeatsClientsWithLargeWindowsStayUnderTheLimit", "200 Beats clients with windows of 2 MiB, stalled"},
	{"TestAnOutputThatIsDownHoldsNoOtherBackAndCatchesUp", "2 GiB pass through a WAL while one of two outputs is down"},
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
