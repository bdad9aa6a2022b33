package host_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/plugin/host"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestWhatCannotRunGivesAnErrorThatSaysWhy(t *testing.T) {
	for name, c := range map[string]struct{ settings, want string }{
		"missing path":     {`command = ["./absent"]`, "command: the program"},
		"missing name":     {`command = ["no-such-plugin"]`, "or on the PATH"},
		"empty command":    {`command = []`, "command: "},
		"not executable":   {`command = ["./text"]`, "is not an executable file"},
		"a folder":         {`command = ["."]`, "is not an executable file"},
		"no program":       {`command = ["./bytes"]`, "nor any program"},
		"no interpreter":   {`command = ["./script"]`, "its interpreter"},
		"exits":            {`command = ["sh", "-c", "echo usage; exit 3"]`, `is not a plugin, or failed to start: before any handshake it ended with exit status 3, having printed "usage"`},
		"silent":           {"command = ['cat']\nstart_timeout = '100ms'", "printed no handshake"},
		"chatters":         {"command = ['yes']\nstart_timeout = '100ms'", "printed no handshake"},
		"listens on TCP":   {`command = ["sh", "-c", "echo '1|1|tcp|127.0.0.1:0|grpc'; exec cat"]`, "must listen on a Unix socket"},
		"does not listen":  {`command = ["sh", "-c", 'echo "1|1|unix|$PLUGIN_UNIX_SOCKET_DIR/s|grpc"; exec cat']`, "connecting to the socket"},
		"another version":  {command(t, "output raw-version"), "protocol version 2, and this daemon version 1"},
		"another kind":     {command(t, "filter"), `of the kind "filter"`},
		"another checksum": {command(t, "output") + "sha256 = '" + strings.Repeat("0", 64) + "'", "sha256: "},
		"no checksum":      {command(t, "output") + "sha256 = 'abc'", "64 hexadecimal digits"},
		"tiny memory":      {command(t, "output") + "max_memory = 64", "max_memory: is 64B"},
		"unknown setting":  {command(t, "output") + "config.pth = 'a'", "config.pth: "},
		"bad setting":      {command(t, "output") + "config.count = -1", "config.count: "},
		"refused setting":  {command(t, "output") + "config.refuse = 'build'", "config.refuse: was asked to"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, mode := range map[string]os.FileMode{"text": 0o600, "bytes": 0o700, "script": 0o700} {
				text := map[string]string{"script": "#!/no/such/shell\n"}[file] + "\x00\x01"
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text), mode); err != nil {
					t.Fatal(err)
				}
			}
			_, err := build(t, host.OutputSpec(), dir, c.settings)
			wantError(t, err, c.want)
		})
	}
}

func TestAFailedOpenSaysWhyAndHoldsNothing(t *testing.T) {
	h := newHost(t)
	output, err := build(t, host.OutputSpec(), h.dir, command(t, "output")+"config.refuse = 'open'")
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, output.(sdk.Opener).Open(t.Context(), h.env()), "it was asked not to open")
	if err := h.account.Close(); err != nil {
		t.Error(err)
	}
}

func TestAConnectionThatWouldStallItsPipelineIsRefused(t *testing.T) {
	h := newHost(t)
	h.account = accounting.NewPool(nil).NewBudget(768<<10, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("small")
	filter, err := build(t, host.FilterSpec(), h.dir, command(t, "filter"))
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, filter.(sdk.Opener).Open(t.Context(), h.env()), "half of the 768KiB", "raise memory.limit")
	if err := h.account.Close(); err != nil {
		t.Error(err)
	}
}

func TestAPluginRunsInACleanEnvironmentAndLeavesNothing(t *testing.T) {
	program, _ := os.Executable()
	content, err := os.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	sockets, err := os.MkdirTemp("/tmp", "sockets")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(sockets) }()
	t.TempDir() // fixes the parent of later ones
	t.Setenv("TMPDIR", sockets)
	t.Setenv("DAEMON_SECRET", "hidden")
	output, h := open(t, host.OutputSpec(), command(t, "output child")+fmt.Sprintf("env.GIVEN = 'shown'\nsha256 = '%X'", sha256.Sum256(content)))

	h.awaitLog("level=WARN msg=opened plugin=faulty as=web/custom")
	if log := h.logged(); !strings.Contains(log, "GIVEN=shown") || strings.Contains(log, "hidden") || !strings.Contains(log, "SOCKET_DIR="+sockets) {
		t.Errorf("its environment is wrong: %s", log)
	}
	if left, _ := os.ReadDir(sockets); len(left) > 0 {
		t.Errorf("a crash now would leave %v", left)
	}
	h.await("its metrics", func() bool {
		return h.metric("plugin_custom_answer") == 42 && h.metric("plugin_custom_surplus") == 256-3 &&
			h.metric("plugin_resident_memory_bytes") > 1<<20 && h.metric("plugin_up") == 1
	})
	wantError(t, output.(sdk.Reloader).Reload(), "it was reloaded")
	if err := output.Write(t.Context(), h.delivery(1, 1, "trip")); err != nil {
		t.Fatal(err)
	}
	h.close()
	if _, err := os.Stat(filepath.Join(h.dir, "closed")); err != nil {
		t.Errorf("it was not closed: %v", err)
	}
	h.awaitGone("pid")
	h.awaitGone("child")
}
