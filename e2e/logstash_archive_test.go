package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/s3test"
)

func TestLogstashsS3LokiAndAmazonOutputs(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		text, _ := s3test.Text(r.URL.Path, bytes.NewReader(body))
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, fmt.Sprintf("%s %s [%s] %s%s %s", r.Method, r.URL.Path, r.Header.Get("Authorization"),
			r.Header.Get("X-Amz-Server-Side-Encryption"), r.Header.Get("X-Scope-Orgid"), text))
		if strings.HasPrefix(r.URL.Path, "/loki/") {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		fmt.Fprint(w, `{"errors":false}`)
	}))
	defer server.Close()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "aws.yml"), []byte(":access_key_id: filed\r\n:secret_access_key: \"s\""), 0o600); err != nil {
		t.Fatal(err)
	}
	// Every output has its keys, so none looks for credentials.
	outputs := strings.ReplaceAll(`output {
	s3 { endpoint => "@URL" bucket => "logs" prefix => "/%{[app]}/%{+YYYY}" region => "eu-west-1" aws_credentials_file => "aws.yml"
		encoding => "gzip" size_file => 2048 time_file => 5 server_side_encryption => true restore => true
		codec => line { format => "%{message}!" } additional_settings => { force_path_style => true follow_redirects => false } }
	loki { url => "@URL/loki/api/v1/push" username => "u" password => "p" tenant_id => "team" metadata_fields => ["trace"] batch_wait => 0.01 }
	amazon_es { hosts => ["@URL/amazon"] protocol => "http" region => "us-west-2" aws_access_key_id => "fork" aws_secret_access_key => "s" index => "a" }
	opensearch { hosts => ["@URL/open"] index => "b" auth_type => { type => "aws_iam" aws_access_key_id => "iam" aws_secret_access_key => "s" service_name => "aoss" } }
}`, "@URL", server.URL)
	const sent = stampedJSON + `"message":"hi","app":"web","a-b":7,"tags":["x"],"trace":"t1","nested":{"k":1}}` + "\n"
	if result := runOnStdin(t, dir, sent, bareStdin+outputs, "--ecs-compatibility", "disabled"); !strings.Contains(result.Stderr, "events_left=0") {
		t.Errorf("not every output delivered the event:\n%s", result.Stderr)
	}
	mu.Lock()
	defer mu.Unlock()
	all := strings.Join(requests, "\n")
	for _, want := range []string{
		`PUT /logs/web/2024/\S+\.log\.gz \[.*Credential=filed/\d+/eu-west-1/s3/.*\] AES256 hi!\n`,
		regexp.QuoteMeta(`POST /loki/api/v1/push [Basic dTpw] team {"streams":[{"stream":{"app":"web","a_b":"7","tags":"[\"x\"]"},` +
			`"values":[["1709967903042000000","hi",{"trace":"t1"}]]}]}`),
		`POST /amazon/_bulk \[.*Credential=fork/\d+/us-west-2/es/.*"_index":"a"`,
		`POST /open/_bulk \[.*Credential=iam/\d+/us-east-1/aoss/.*"_index":"b"`,
	} {
		if !regexp.MustCompile(want).MatchString(all) {
			t.Errorf("no request matches %s in:\n%s", want, all)
		}
	}
}

func TestAssessNamesWhatTheS3OutputCannotDo(t *testing.T) {
	t.Parallel()
	got := harness.Run(t, t.TempDir(), "", "assess", "-e", `input { stdin {} } output { s3 { bucket => "b" tags => ["t"] additional_settings => { use_accelerate_endpoint => true } } }`)
	if got.Status != 1 || !strings.Contains(got.Stdout, "use_accelerate_endpoint is not supported") || !strings.Contains(got.Stdout, "tags: is ignored") {
		t.Errorf("got %+v", got)
	}
}
