//go:build integration

package integration

import (
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/s3test"
)

const seaweedLimit = "memory.limit = '64MiB'\n"

const seaweedIdentity = `{"identities":[{"name":"test","credentials":[{"accessKey":"test-key","secretKey":"test-secret"}],"actions":["Admin","Read","List","Write"]}]}`

// seaweed is a real SeaweedFS on loopback, with the bucket "logs". It keeps its data across restarts.
type seaweed struct {
	*harness.Process
	t    *testing.T
	url  string
	dir  string
	args []string
}

func startSeaweed(t *testing.T) *seaweed {
	if _, err := exec.LookPath("weed"); err != nil {
		t.Fatalf("this needs SeaweedFS, which .ci/run installs: %v", err)
	}
	s := &seaweed{t: t, dir: t.TempDir()}
	identities := filepath.Join(s.dir, "s3.json")
	if err := os.WriteFile(identities, []byte(seaweedIdentity), 0o600); err != nil {
		t.Fatal(err)
	}
	s.args = []string{"server", "-s3", "-dir=" + s.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=32", "-s3.config=" + identities, "-s3.port.iceberg=0",
		"-filer.localSocket=" + filepath.Join(s.dir, "f"), "-s3.localSocket=" + filepath.Join(s.dir, "s")}
	for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port"} {
		address := harness.Address(t)
		_, port, _ := net.SplitHostPort(address)
		s.args = append(s.args, "-"+flag+"="+port)
		s.url = "http://" + address // the last is S3's
	}
	s.start()
	harness.Eventually(t, "SeaweedFS to make the bucket", func() bool { return s.do(http.MethodPut, "/logs", func(io.Reader) {}) })
	return s
}

func (s *seaweed) start() {
	command := exec.Command("weed", s.args...)
	command.Dir = s.dir
	command.Env = []string{"HOME=" + s.dir, "TMPDIR=" + s.dir}
	s.Process = harness.Spawn(s.t, command)
}

// do reports whether a request got 200, and then gives its body to read.
func (s *seaweed) do(method, path string, read func(io.Reader)) bool {
	request, _ := http.NewRequest(method, s.url+path, nil)
	empty := fmt.Sprintf("%x", sha256.Sum256(nil))
	request.Header.Set("X-Amz-Content-Sha256", empty)
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	keys := aws.Credentials{AccessKeyID: "test-key", SecretAccessKey: "test-secret"}
	if err := signer.SignHTTP(s.t.Context(), keys, request, empty, "s3", "us-east-1", time.Now()); err != nil {
		s.t.Fatal(err)
	}
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		read(response.Body)
	}
	return response.StatusCode == http.StatusOK
}

// each gives the text of every object under a prefix, in the order of their keys.
func (s *seaweed) each(prefix string, take func(key string, text []byte)) {
	var list struct {
		Keys        []string `xml:"Contents>Key"`
		IsTruncated bool
	}
	if !s.do(http.MethodGet, "/logs?list-type=2&prefix="+prefix, func(r io.Reader) { _ = xml.NewDecoder(r).Decode(&list) }) || list.IsTruncated {
		s.t.Fatal("the bucket cannot be listed at once")
	}
	escaper := strings.NewReplacer("%", "%25", " ", "%20", "+", "%2B", "=", "%3D", "?", "%3F", "é", "%C3%A9")
	for _, key := range list.Keys {
		harness.Eventually(s.t, "the object "+key, func() bool {
			return s.do(http.MethodGet, "/logs/"+escaper.Replace(key), func(r io.Reader) {
				text, err := s3test.Text(key, r)
				if err != nil {
					s.t.Fatalf("%s: %v", key, err)
				}
				take(key, text)
			})
		})
	}
}

// daemon has its keys in the environment, and looks for no others.
func (s *seaweed) daemon(config string) *harness.Daemon {
	d := harness.New(s.t, seaweedLimit+config)
	d.Prepare = func(command *exec.Cmd) {
		command.Env = []string{"ADMIN=" + d.Admin, "HOME=" + d.Dir, "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=" + s.url,
			"AWS_ACCESS_KEY_ID=test-key", "AWS_SECRET_ACCESS_KEY=test-secret"}
	}
	d.Start()
	return d
}

func TestS3AgainstSeaweedFS(t *testing.T) {
	store := startSeaweed(t)
	t.Run("odd keys, compression and a wrong secret", func(t *testing.T) { testSeaweedKeys(t, store) })
	t.Run("large objects, kill -9 and an outage", func(t *testing.T) { testSeaweedFaults(t, store) })
}

func testSeaweedKeys(t *testing.T, store *seaweed) {
	address := harness.Address(t)
	config := fmt.Sprintf(`
[[pipeline]]
name = "odd"
input = [{ type = "tcp", listen = %q, codec = "json" }]
output = [{ type = "s3", bucket = "logs", prefix = "odd/host=%%{host}/", codec = "line", compression = "zstd", max_age = "10ms"@KEYS@ }]
`, address)
	d := store.daemon(strings.Replace(config, "@KEYS@", `, access_key_id = "test-key", secret_access_key = "wrong"`, 1))
	fmt.Fprintln(harness.Dial(t, address), `{"host":"a b+c?é%41/..","message":"hello"}`)
	d.AwaitLog("SignatureDoesNotMatch")
	if !d.Reload(seaweedLimit + strings.Replace(config, "@KEYS@", "", 1)) {
		t.Fatal("the reload failed")
	}
	d.AwaitMetric(1, "pipeline_s3_objects_total")
	d.Stop()
	var found []string
	store.each("odd/", func(key string, text []byte) {
		found = append(found, filepath.Dir(key), filepath.Ext(key), string(text))
	})
	if got := strings.Join(found, "|"); got != "odd/host=a b+c?é%41_..|.zst|hello\n" {
		t.Errorf("the bucket has %q", got)
	}
}

func testSeaweedFaults(t *testing.T, store *seaweed) {
	const eventSize, perRequest = 1023, 1024 // so a request makes 1 MiB
	objectMiB := harness.Scale(32, 256)
	address := harness.Address(t)
	config := fmt.Sprintf(`
[[pipeline]]
name = "archive"
queue = "wal"
wal.max_size = "4GiB"
input = [{ type = "http", listen = %q }]
output = [{ type = "s3", bucket = "logs", prefix = "large/", codec = "line", max_size = "%dMiB", max_age = "1h" }]
`, address, objectMiB)
	d := store.daemon(config)
	oracle := harness.NewOracle()
	send := func(mebibytes int) {
		for range mebibytes {
			harness.Eventually(t, "a request to be taken", func() bool {
				status, _ := oracle.Post(http.DefaultClient, "http://"+address, 0, perRequest, eventSize)
				return status == http.StatusOK
			})
		}
	}
	restart := func() {
		d.CheckMemory(64)
		d.Kill()
		d.Start()
	}

	send(objectMiB / 2)
	restart() // with half an object staged
	send(objectMiB * 3 / 4)
	d.AwaitMetric(1, "pipeline_s3_objects_total")

	store.Kill()
	send(objectMiB)
	d.AwaitLog("connection refused")
	restart() // during the outage
	d.AwaitLog("connection refused")
	store.start()
	d.AwaitMetric(1, "pipeline_s3_objects_total")
	if !d.Reload(seaweedLimit + strings.Replace(config, `"1h"`, `"100ms"`, 1)) {
		t.Fatal("the reload failed")
	}
	harness.Eventually(t, "the last object", func() bool { return d.Metric("pipeline_queue_lag_events") == 0 })
	d.CheckMemory(64)
	d.Stop()

	full := 0
	store.each("large/", func(key string, text []byte) {
		t.Logf("%s has %d bytes", key, len(text))
		if len(text) == objectMiB<<20 {
			full++
		}
		oracle.ObserveLines(text)
	})
	oracle.AtLeastOnce(t)
	if full < 2 {
		t.Errorf("%d objects have %d MiB", full, objectMiB)
	}
}
