//go:build integration

package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

const (
	openSearchVersion = "3.5.0"
	nobody            = 65534
)

// searchServer is one real OpenSearch or Elasticsearch node on loopback, which keeps its data across restarts.
type searchServer struct {
	*harness.Process
	url string

	t       *testing.T
	dir     string
	command func() *exec.Cmd
}

// installOpenSearch returns a conda environment that holds OpenSearch and its own JDK.
func installOpenSearch(t *testing.T) string {
	prefix := filepath.Join(harness.Root(t), ".cache", "opensearch-"+openSearchVersion)
	if _, err := os.Stat(filepath.Join(prefix, "installed")); err == nil {
		return prefix
	}
	_ = os.RemoveAll(prefix) // half an installation, if anything
	install := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", "opensearch="+openSearchVersion)
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("installing OpenSearch, which needs micromamba: %v\n%s", err, out)
	}
	if err := os.WriteFile(filepath.Join(prefix, "installed"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return prefix
}

// startOpenSearch runs a copy of the installation. OpenSearch refuses to run as root, and another user
// may be able to reach neither the checkout nor the test's own folders.
func startOpenSearch(t *testing.T) *searchServer {
	prefix := installOpenSearch(t)
	dir, err := os.MkdirTemp("", "opensearch")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	address := harness.Address(t)
	s := &searchServer{t: t, dir: dir, url: "http://" + address}
	if exec.Command("cp", "-al", prefix+"/.", dir).Run() != nil { // links cannot cross filesystems
		s.must(exec.Command("cp", "-af", prefix+"/.", dir).Run())
	}
	s.must(os.Chmod(dir, 0o755))
	for _, name := range []string{"plugins", "extensions", "node"} {
		path := filepath.Join(s.home(), name)
		s.must(os.Mkdir(path, 0o755))
		if os.Geteuid() == 0 {
			s.must(os.Chown(path, nobody, nobody))
		}
	}
	s.command = s.openSearchCommand
	s.configure(address, harness.Address(t))
	s.run()
	return s
}

func (s *searchServer) home() string { return filepath.Join(s.dir, "libexec", "opensearch") }

// node is the only folder that the server writes in.
func (s *searchServer) node() string { return filepath.Join(s.home(), "node") }

func (s *searchServer) configure(address, transport string) {
	_, httpPort, _ := net.SplitHostPort(address)
	_, transportPort, _ := net.SplitHostPort(transport)
	options, err := os.ReadFile(filepath.Join(s.home(), "config", "jvm.options"))
	s.must(err)
	for name, text := range map[string]string{
		"jvm.options":       regexp.MustCompile(`(?m)^.*logs/.*$`).ReplaceAllString(string(options), ""),
		"log4j2.properties": "appender.out.type = Console\nappender.out.name = out\nappender.out.target = SYSTEM_ERR\nrootLogger.level = info\nrootLogger.appenderRef.out.ref = out\n",
		"opensearch.yml": fmt.Sprintf(`
network.host: 127.0.0.1
http.port: %s
transport.port: %s
discovery.type: single-node
cluster.routing.allocation.disk.threshold_enabled: false
path.data: %s/data
path.logs: %[3]s/logs
`, httpPort, transportPort, s.node()),
	} {
		s.must(os.WriteFile(filepath.Join(s.node(), name), []byte(text), 0o644))
	}
}

func (s *searchServer) openSearchCommand() *exec.Cmd {
	command := exec.Command(filepath.Join(s.home(), "bin", "opensearch"))
	command.Dir = s.home()
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"OPENSEARCH_JAVA_HOME=" + filepath.Join(s.dir, "lib", "jvm"),
		"OPENSEARCH_JAVA_OPTS=-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
		"OPENSEARCH_PATH_CONF=" + s.node(),
		"OPENSEARCH_TMPDIR=" + s.node(),
	}
	return command
}

// run starts the server, and waits until its indices can be used.
func (s *searchServer) run() {
	command := s.command()
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	s.Process = harness.Spawn(s.t, command)
	harness.Eventually(s.t, "the server to be ready", func() bool {
		if s.Exited() {
			s.t.Fatalf("the server exited:\n%s", s.Stdout())
		}
		return s.try(http.MethodGet, "/_cluster/health?wait_for_status=yellow", "", nil) == nil
	})
}

// part runs a subtest against the server.
func (s *searchServer) part(name string, test func(*testing.T, *searchServer)) {
	parent := s.t
	defer func() { s.t = parent }()
	parent.Run(name, func(t *testing.T) {
		s.t = t
		test(t, s)
	})
}

func (s *searchServer) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// try sends a request, and decodes the answer into answer unless that is nil.
func (s *searchServer) try(method, path, body string, answer any) error {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		return errors.Join(err, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text))
	}
	if answer == nil {
		return nil
	}
	return json.Unmarshal(text, answer)
}

func (s *searchServer) do(method, path, body string) {
	s.t.Helper()
	s.must(s.try(method, path, body, nil))
}

// search returns how many documents match a query string, and the first of them.
func (s *searchServer) search(index, query string) (count int, first string, err error) {
	var answer struct {
		Hits struct {
			Total struct{ Value int }
			Hits  []struct {
				Source json.RawMessage `json:"_source"`
			}
		}
	}
	err = errors.Join(s.try(http.MethodPost, "/_refresh", "", nil), s.try(http.MethodPost, "/"+index+"/_search?ignore_unavailable=true",
		fmt.Sprintf(`{"size":1,"track_total_hits":true,"query":{"query_string":{"query":%q}}}`, query), &answer))
	for _, hit := range answer.Hits.Hits {
		first = string(hit.Source)
	}
	return answer.Hits.Total.Value, first, err
}
