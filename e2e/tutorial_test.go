package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// A tutorialStep is an sh block of a page, with the text block that follows it.
type tutorialStep struct {
	script string
	output *regexp.Regexp
}

// tutorialSteps reads the steps of a page. In their output, "..." stands for any text.
func tutorialSteps(t *testing.T, page string) []tutorialStep {
	t.Helper()
	blocks := fencedBlock.FindAllStringSubmatch(page, -1)
	if len(blocks) == 0 || len(blocks)%2 != 0 {
		t.Fatalf("the page has %d code blocks, want pairs of commands and their output", len(blocks))
	}
	var steps []tutorialStep
	for i := 0; i < len(blocks); i += 2 {
		commands, output := blocks[i], blocks[i+1]
		if commands[1] != "sh" || output[1] != "text" {
			t.Fatalf("want an sh block and then a text block, got:\n%s\n%s", commands[0], output[0])
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(output[2])), `\.\.\.`, ".*")
		steps = append(steps, tutorialStep{commands[2], regexp.MustCompile(`(?s)^` + pattern + `\s*$`)})
	}
	return steps
}

// onlyLooks reports whether the step can be repeated until the daemon has caught up with the reader.
func (s tutorialStep) onlyLooks() bool {
	return regexp.MustCompile(`^(cat \S+|pipeline status)\n$`).MatchString(s.script)
}

func TestTutorialsCommandsPrintWhatItShows(t *testing.T) {
	t.Parallel()
	free := map[string]string{}
	page := regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllStringFunc(readFromCheckout(t, "docs/tutorial.md"), func(address string) string {
		if free[address] == "" {
			free[address] = harness.Address(t)
		}
		return free[address]
	})
	dir := t.TempDir()
	env := []string{
		"PATH=" + filepath.Dir(harness.Binary(t)) + ":" + os.Getenv("PATH"),
		"PIPELINE_ADMIN=" + free["127.0.0.1:9600"],
	}
	shell := func(script string) *harness.Process {
		command := exec.Command("sh", "-ec", script)
		command.Dir = dir
		command.Env = env
		return harness.Spawn(t, command)
	}

	var daemon *harness.Process // what runs in the reader's second terminal
	pressCtrlC := func() {
		if daemon == nil {
			return
		}
		daemon.Signal(os.Interrupt)
		if status := daemon.Wait(); status != 0 {
			t.Fatalf("the daemon exited with %d", status)
		}
	}
	for _, step := range tutorialSteps(t, page) {
		if step.script == "pipeline run\n" {
			pressCtrlC()
			daemon = shell("exec " + step.script)
			harness.Eventually(t, "the daemon to print "+step.output.String(), func() bool {
				if daemon.Exited() {
					t.Fatal("the daemon exited")
				}
				return step.output.MatchString(daemon.Log())
			})
			continue
		}
		deadline := time.Now().Add(harness.Patience / 2)
		harness.Eventually(t, step.script, func() bool {
			process := shell(step.script)
			status := process.Wait()
			matches := status == 0 && step.output.MatchString(process.Stdout())
			if !matches && (!step.onlyLooks() || time.Now().After(deadline)) {
				t.Fatalf("%sexited with %d and printed:\n%s%s\nwant %s", step.script, status, process.Stdout(), process.Log(), step.output)
			}
			return matches
		})
	}
	pressCtrlC()
}
