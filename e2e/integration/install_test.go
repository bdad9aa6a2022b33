//go:build integration

package integration

import (
	"debug/elf"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/e2e/internal/gobuild"
)

// runMainJob runs a binary outside the checkout, with the Debian package's config: events from TCP
// and HTTP go through a WAL to a file.
func runMainJob(t *testing.T, binary, config string) {
	t.Helper()
	tcp, web, logs := harness.Address(t), harness.Address(t), t.TempDir()
	d := harness.New(t, config)
	d.Binary, d.Prepare = binary, func(c *exec.Cmd) {
		c.Env = []string{"PIPELINE_ADMIN=" + d.Admin, "PIPELINE_TCP=" + tcp, "PIPELINE_HTTP=" + web,
			"STATE_DIRECTORY=" + filepath.Join(d.Dir, "state"), "LOGS_DIRECTORY=" + logs}
	}
	d.Start()
	oracle := harness.NewOracle()
	if err := oracle.Send(harness.Dial(t, tcp), 0, 1000, 100); err != nil {
		t.Fatal(err)
	}
	if status, err := oracle.Post(http.DefaultClient, "http://"+web, 1, 1000, 100); status != 200 {
		t.Fatalf("the POST got %d, %v", status, err)
	}
	d.AwaitMetric(2000, "pipeline_output_events_total")
	if _, page := d.Get("/"); !strings.Contains(page, "api/v1/status") {
		t.Errorf("the page is %q", page)
	}
	d.Stop()
	files, _ := filepath.Glob(filepath.Join(logs, "*.ndjson"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		oracle.ObserveLines(text)
	}
	oracle.ExactlyOnce(t)
}

func TestArchiveAndDebianPackageRunTheMainJob(t *testing.T) {
	dist, root := t.TempDir(), t.TempDir()
	build := exec.Command(packagingPath(t, "dist.sh"))
	build.Env = append(os.Environ(), "DIST="+dist, "VERSION=v1.2.3-rc.1", "TARGETS=linux/"+runtime.GOARCH)
	runTool(t, build)
	verify := exec.Command("sha256sum", "--check", "SHA256SUMS")
	verify.Dir = dist
	runTool(t, verify)

	deb := filepath.Join(dist, "pipeline_1.2.3-rc.1_"+runtime.GOARCH+".deb")
	runTool(t, exec.Command("dpkg-deb", "--extract", deb, root))
	if version := runTool(t, exec.Command("dpkg-deb", "--field", deb, "Version")); version != "1.2.3~rc.1\n" {
		t.Errorf("the package's version is %q", version)
	}
	config, err := os.ReadFile(filepath.Join(root, "etc/pipeline/pipelines.toml"))
	if err != nil {
		t.Fatal(err)
	}
	folder := "pipeline_1.2.3-rc.1_linux_" + runtime.GOARCH
	runTool(t, exec.Command("tar", "-C", dist, "-xf", filepath.Join(dist, folder+".tar.gz")))
	checkManual(t, filepath.Join(dist, folder))
	checkManual(t, filepath.Join(root, "usr/share/doc/pipeline"))
	for _, binary := range []string{filepath.Join(dist, folder, "pipeline"), filepath.Join(root, "usr/bin/pipeline")} {
		runMainJob(t, binary, string(config))
		if version := runTool(t, exec.Command(binary, "version")); !strings.Contains(version, "v1.2.3-rc.1") {
			t.Errorf("%s is %s", binary, version)
		}
		file, err := elf.Open(binary)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Errorf("%s is not static", binary)
		}
	}

	unit := filepath.Join(t.TempDir(), "pipeline.service")
	text, err := os.ReadFile(filepath.Join(root, "lib/systemd/system/pipeline.service"))
	if err == nil {
		err = os.WriteFile(unit, []byte(strings.ReplaceAll(string(text), "=/usr/bin/", "="+root+"/usr/bin/")), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if said := runTool(t, exec.Command("systemd-analyze", "verify", "--man=no", unit)); strings.Contains(said, "pipeline.service") {
		t.Errorf("systemd finds fault with the unit: %s", said)
	}
	runTool(t, exec.Command("systemd-analyze", "security", "--offline=true", "--threshold=20", unit))
}

// checkManual checks that every link between the shipped pages leads somewhere.
func checkManual(t *testing.T, folder string) {
	t.Helper()
	pages, _ := filepath.Glob(filepath.Join(folder, "docs", "*.md"))
	wanted := []string{filepath.Join(folder, "plugins/proto/plugin.proto")}
	for _, page := range append(pages, filepath.Join(folder, "README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range regexp.MustCompile(`\]\(([^)#:]+)[)#]`).FindAllSubmatch(text, -1) {
			wanted = append(wanted, filepath.Join(filepath.Dir(page), string(link[1])))
		}
	}
	for _, path := range wanted {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
}

func TestPackageVersionsSortInTheOrderOfTheCommits(t *testing.T) {
	previous := "0~"
	for _, described := range []string{
		"0.0.0-abc1234", "1.2.3-rc.1", "1.2.3-rc.1-2-gfff1234", "1.2.3-rc.2", "1.2.3", "1.2.3-dirty",
		"1.2.3-9-gfff1234", "1.2.3-9-gfff1234-dirty", "1.2.3-10-g0001234", "1.2.4-rc.1",
	} {
		version := strings.TrimSpace(runTool(t, exec.Command(packagingPath(t, "debian/version.sh"), described)))
		runTool(t, exec.Command("dpkg", "--compare-versions", previous, "lt", version))
		previous = version
	}
}

func TestTheUnitsReloadFailsWhenTheDaemonRefusesTheConfig(t *testing.T) {
	const config = "node = %q\n[[pipeline]]\nname = 'p'\ninput = { type = 'tcp', listen = %q }\noutput = { type = 'stdout' }\n" +
		"[admin]\nlisten = '${ADMIN}'\ntoken = 'sesame'"
	listen := harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(config, "a", listen))
	lines := regexp.MustCompile(`(?m)^ExecReload=(.*)$`).FindAllStringSubmatch(readPackaging(t, "debian/pipeline.service"), -1)
	reload := func() (err error) {
		installed := strings.NewReplacer("/usr/bin/pipeline", d.Binary, "/etc/pipeline", d.Dir, "$MAINPID", fmt.Sprint(d.PID()))
		for _, line := range lines {
			words := strings.Fields(installed.Replace(line[1]))
			command := exec.Command(words[0], words[1:]...)
			command.Env = []string{"ADMIN=" + d.Admin}
			err = errors.Join(err, command.Run())
		}
		return err
	}
	if err := reload(); err != nil {
		t.Fatal(err)
	}
	d.AwaitLog("reloaded")
	d.Configure(fmt.Sprintf(config, "b", listen)) // valid, but it needs a restart
	if reload() == nil {
		t.Error("a refused config was reported as a success")
	}
	d.Stop()
}

func TestGoInstallInACloneRunsTheMainJob(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	runTool(t, exec.Command("git", "clone", "--quiet", "--depth=1", "file://"+harness.Root(t), clone))
	install := exec.Command("go", "install", "./cmd/pipeline")
	install.Dir, install.Env = clone, append(gobuild.Env(), "GOBIN="+bin)
	runTool(t, install)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	runMainJob(t, filepath.Join(bin, "pipeline"), readPackaging(t, "debian/pipelines.toml"))
}
