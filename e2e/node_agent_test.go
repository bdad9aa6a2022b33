package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/s3test"
)

func TestTheNodeAgentSendsStackTracesToAnAggregatorS3AndLoki(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	received := map[string]string{}
	receive := func(destination, text string) {
		mu.Lock()
		defer mu.Unlock()
		received[destination] += text
	}
	has := func(destination, text string) int {
		mu.Lock()
		defer mu.Unlock()
		return strings.Count(received[destination], text)
	}
	store := httptest.NewServer(&s3test.Store{Complete: func(path string, content []byte) {
		text, _ := s3test.Text(path, bytes.NewReader(content))
		receive("s3", path+"\n"+string(text))
	}})
	defer store.Close()
	loki := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		receive("loki", string(body))
		w.WriteHeader(http.StatusNoContent)
	}))
	defer loki.Close()
	sink, listen := harness.NewSink(t, func(line []byte) { receive("aggregator", string(line)) }), harness.Address(t)
	harness.Start(t, fmt.Sprintf(`pipeline = { name = "main", input = { type = "http", listen = %q }, output = { type = "tcp", address = %q } }`,
		listen, sink.Address))

	pods := t.TempDir()
	log := func(pod string, lines ...string) string {
		path := filepath.Join(pods, pod, "app", "0.log")
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		for _, line := range lines {
			appendToLog(t, path, []byte("2026-01-05T12:00:00.123456789Z "+line+"\n"))
		}
		return path
	}
	log("default_pipeline-agent-x7k2p_1", "stderr F its own log")
	agent := startExample(t, "node-agent.toml", "POD_LOGS="+pods, "NODE_NAME=node-1", "AGGREGATOR_URL=http://"+listen, "LOKI_URL="+loki.URL,
		"AWS_ENDPOINT_URL="+store.URL, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true")
	path := log("shop_cart-5d9_2", "stderr P ERROR checkout", "stdout F GET /healthz kube-probe/1.33", "stderr F  failed",
		"stderr F java.lang.IllegalStateException: closed", "stderr F \tat shop.Cart.pay(Cart.java:7)",
		"stderr F Caused by: java.io.IOException", "stderr F \t... 3 more")
	agent.AwaitMetric(1, "pipeline_input_files")
	if err := os.Rename(path, path+".20260105-120000"); err != nil {
		t.Fatal(err)
	}
	log("shop_cart-5d9_2", "stdout F after the rotation")
	harness.Eventually(t, "the last line", func() bool { return has("aggregator", "after the rotation")+has("loki", "after the rotation") == 2 })
	agent.Stop() // which completes the object

	const trace = `"ERROR checkout failed\njava.lang.IllegalStateException: closed\n\tat shop.Cart.pay(Cart.java:7)\nCaused by: java.io.IOException\n\t... 3 more"`
	for destination, wants := range map[string][]string{
		"aggregator": {`"pod":{"name":"cart-5d9"`, `"node":{"name":"node-1"}`, `"@timestamp":"2026-01-05T12:00:00.123456789Z"`},
		"s3":         {"/logs/shop/2026/01/05/", "after the rotation"},
		"loki":       {`"container":"app"`, `"stream":"stderr"`, `"pod":"cart-5d9"`, `"1767614400123456789"`},
	} {
		for _, want := range wants {
			if has(destination, want) == 0 {
				t.Errorf("%s lacks %s", destination, want)
			}
		}
		if has(destination, trace) != 1 || has(destination, "kube-probe")+has(destination, "its own log") > 0 {
			t.Errorf("%s got %s", destination, received[destination])
		}
	}
}

func TestTheDaemonSetGivesTheNodeAgentWhatItNeeds(t *testing.T) {
	t.Parallel()
	var daemonSet struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Env    []struct{ Name, Value string }
						Mounts []struct {
							Path string `yaml:"mountPath"`
						} `yaml:"volumeMounts"`
					}
				}
			}
		}
	}
	if err := yaml.NewDecoder(strings.NewReader(readFromCheckout(t, "packaging/kubernetes/daemonset.yaml"))).Decode(&daemonSet); err != nil {
		t.Fatal(err)
	}
	container, config := daemonSet.Spec.Template.Spec.Containers[0], readFromCheckout(t, "examples/node-agent.toml")
	check := exec.Command(harness.Binary(t), "check", "-c", filepath.Join(harness.Root(t), "examples", "node-agent.toml"))
	needed := map[string]bool{"/var/log/pods": true}
	for _, variable := range container.Env {
		if !strings.Contains(config, "${"+variable.Name+":") && !strings.HasPrefix(variable.Name, "AWS_") {
			t.Errorf("the config does not read %s", variable.Name)
		}
		if variable.Name == "DATA_DIR" {
			needed[variable.Value] = true
		}
		check.Env = append(check.Env, variable.Name+"="+cmp.Or(variable.Value, "from-kubernetes"))
	}
	for _, mount := range container.Mounts {
		delete(needed, mount.Path)
	}
	if said, err := check.CombinedOutput(); err != nil || len(needed) > 0 {
		t.Errorf("not mounted: %v; check: %v\n%s", needed, err, said)
	}
}
