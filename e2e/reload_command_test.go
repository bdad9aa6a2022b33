package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestReloadFindsTheDaemonByItsConfig(t *testing.T) {
	t.Parallel()
	for name, admin := range map[string]string{
		"with a token":  fmt.Sprintf("[admin]\nlisten = %q\ntoken = 'secret'\n", harness.Address(t)),
		"with no admin": "[admin]\nlisten = ''\n",
	} {
		t.Run(name, func(t *testing.T) {
			config := relayPipeline("p", harness.Address(t), harness.Address(t)) + admin
			d := harness.Start(t, config)
			reload := func() harness.Result {
				return harness.Run(t, d.Dir, "", "reload", "-c", "pipelines.toml", "--pid", strconv.Itoa(d.PID()))
			}
			if r := reload(); r.Status != 0 {
				t.Fatalf("a good config: %+v", r)
			}
			d.AwaitLog("msg=reloaded")

			d.Configure("unknown = 1\n" + config)
			if r := reload(); r.Status != 2 || !strings.Contains(r.Stderr, "pipelines.toml:1: unknown") {
				t.Fatalf("a bad config: %+v", r)
			}
			d.Stop()
		})
	}
}
