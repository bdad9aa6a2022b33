//go:build integration

package integration

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

const elasticsearchVersion = "8.15.5"

// TestElasticsearch runs Elastic's own distribution for tests. That is the real server with few modules:
// it has no ingest processors and no built-in templates.
func TestElasticsearch(t *testing.T) {
	s := startElasticsearch(t)
	s.part("zstd gives way to gzip", func(t *testing.T, s *searchServer) {
		d, conn := startIndexer(t, s.url, "index = 'zstd'\ncompression = 'zstd'")
		sendDocuments(conn, "", 10)
		awaitDocuments(t, s, "zstd", "*", 10)
		d.AwaitLog("the server cannot read zstd")
		stopWithDeadLetters(t, d, 0)
	})
	testRefusals(s)
}

// fetchElasticsearch returns the distribution's archive.
func fetchElasticsearch(t *testing.T) string {
	name := "elasticsearch-" + elasticsearchVersion + ".zip"
	cache := filepath.Join(harness.Root(t), ".cache")
	if _, err := os.Stat(filepath.Join(cache, name)); err == nil {
		return filepath.Join(cache, name)
	}
	partial := t.TempDir()
	maven := exec.Command("mvn", "--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy", "-DoutputDirectory="+partial,
		"-Dartifact=org.elasticsearch.distribution.integ-test-zip:elasticsearch:"+elasticsearchVersion+":zip")
	maven.Dir = partial
	runTool(t, maven)
	runTool(t, exec.Command("mkdir", "-p", cache))
	runTool(t, exec.Command("mv", filepath.Join(partial, name), cache))
	return filepath.Join(cache, name)
}

// startElasticsearch unpacks the server where a user other than root can run it.
func startElasticsearch(t *testing.T) *searchServer {
	dir, err := os.MkdirTemp("", "elasticsearch")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	address := harness.Address(t)
	s := &searchServer{t: t, dir: dir, url: "http://" + address}
	runTool(t, exec.Command("unzip", "-q", fetchElasticsearch(t), "-d", dir))
	home := filepath.Join(dir, "elasticsearch-"+elasticsearchVersion)
	_, httpPort, _ := net.SplitHostPort(address)
	_, transportPort, _ := net.SplitHostPort(harness.Address(t))
	s.must(os.WriteFile(filepath.Join(home, "config", "elasticsearch.yml"), fmt.Appendf(nil, `
network.host: 127.0.0.1
http.port: %s
transport.port: %s
discovery.type: single-node
cluster.routing.allocation.disk.threshold_enabled: false
xpack.security.enabled: false
`, httpPort, transportPort), 0o644))
	if os.Geteuid() == 0 {
		runTool(t, exec.Command("chown", "-R", fmt.Sprint(nobody), dir))
	}
	java, err := exec.LookPath("java")
	if err == nil {
		java, err = filepath.EvalSymlinks(java)
	}
	s.must(err)
	s.command = func() *exec.Cmd {
		command := exec.Command(filepath.Join(home, "bin", "elasticsearch"))
		command.Dir = home
		command.Env = []string{
			"PATH=" + os.Getenv("PATH"),
			"ES_JAVA_HOME=" + filepath.Dir(filepath.Dir(java)),
			"ES_JAVA_OPTS=-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
			"ES_TMPDIR=" + dir,
		}
		return command
	}
	s.run()
	// The launcher passes this signal on to the server, which a kill would leave running.
	t.Cleanup(func() { s.Terminate() })
	return s
}
