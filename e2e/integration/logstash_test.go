//go:build integration

package integration

import (
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	lumber "github.com/elastic/go-lumber/client/v2"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/mmdb/mmdbtest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

// startWebConfig runs testdata/web.conf, and connects a Beats client to it over TLS.
func startWebConfig(t *testing.T, s *searchServer) nginxExample {
	testdata := filepath.Join(harness.Root(t), "e2e", "integration", "testdata")
	authority := tlstest.New(t)
	listen := harness.Address(t)
	d := harness.New(t, "")
	_, port, _ := net.SplitHostPort(listen)
	_, adminPort, _ := net.SplitHostPort(d.Admin)
	s.must(os.WriteFile(filepath.Join(d.Dir, "logstash.yml"), []byte("api.http.port: "+adminPort), 0o600))
	d.Prepare = func(command *exec.Cmd) {
		command.Args = append(command.Args, "-f", filepath.Join(testdata, "web.conf"), "--path.settings", d.Dir)
		command.Env = append(command.Env, "BEATS_PORT="+port, "CERT="+authority.Cert, "KEY="+authority.Key, "CA="+authority.CA,
			"SEARCH_HOST="+strings.TrimPrefix(s.url, "http://"), "TEMPLATE="+filepath.Join(testdata, "web-template.json"),
			"PIPELINE_GEOIP_DIR="+mmdbtest.Dir(t))
	}
	d.Start()
	dial := func(network, address string) (net.Conn, error) { return tls.Dial(network, address, authority.Config) }
	beats, err := lumber.SyncDialWith(dial, listen, lumber.Timeout(harness.Patience), lumber.CompressionLevel(3))
	s.must(err)
	t.Cleanup(func() { _ = beats.Close() })
	return nginxExample{d, beats}
}

func logstashConfigRunsUnchanged(t *testing.T, s *searchServer) {
	n := startWebConfig(t, s)
	const firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
	fromLondon := strings.NewReplacer("203.0.113.9", "81.2.69.142", "curl/8.5.0", firefox)
	s.must(n.ship("access.log", 0, 90, func(i int) string {
		return []string{fromLondon.Replace(accessLine(1, "/cart", 404)), accessLine(2, "/", 200), accessLine(1, "/healthz", 200)}[i%3]
	}))
	s.must(n.ship("access.log", 90, 91, func(int) string { return "not a request" }))

	awaitDocuments(t, s, "web-filebeat-2025.10.02", "*", 30)
	awaitDocuments(t, s, "web-filebeat-2025.10.01",
		`event.outcome:failure AND source.geo.city_name:London AND user_agent.name:Firefox AND @timestamp:"2025-10-01T11:55:36Z"`, 30)
	awaitDocuments(t, s, "visitors", "requests:30 AND city:London", 1)
	// Only the default template makes a field that is matched whole, and in its own case.
	awaitDocuments(t, s, "ecs-logstash-2025.12.01", `log.file.path:"/var/log/nginx/access.log" AND NOT log.file.path:nginx`, 1)

	// Only the config's template makes the location a point.
	var near struct{ Count int }
	s.must(s.try(http.MethodPost, "/web-*/_count",
		`{"query":{"geo_distance":{"distance":"100km","source.geo.location":{"lat":51.5,"lon":0}}}}`, &near))
	if near.Count != 30 {
		t.Errorf("%d requests came from near London, want 30", near.Count)
	}
	if result := n.Command("dlq", "list", "main"); result.Status != 0 || result.Stdout != "" {
		t.Errorf("the dead letters: %+v", result)
	}
	n.Stop()
}
