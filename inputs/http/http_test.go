package http

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestWrongSettingsAreNamed(t *testing.T) {
	const listen = "listen = '127.0.0.1:0'\n"
	for config, key := range map[string]string{
		"listen = '8080'":                                    "listen",
		listen + "max_body_size = '0B'":                      "max_body_size",
		listen + "max_event_size = '0B'":                     "max_event_size",
		listen + "wait = '-1s'":                              "wait",
		listen + "idle_timeout = '-1s'":                      "idle_timeout",
		listen + "charset = 'runes'":                         "charset",
		listen + "receive_buffer = '2GiB'":                   "receive_buffer",
		listen + "health_path = 'health'":                    "health_path",
		listen + "cors = {origins = []}":                     "cors.origins",
		listen + "cors = {origins = ['a.test']}":             "cors.origins",
		listen + "cors = {origins = ['https://a.test/']}":    "cors.origins",
		listen + "cors = {origins = ['https://a.test:443']}": "cors.origins",
		listen + "response_headers = {'a b' = 'c'}":          "response_headers",
		listen + `response_headers = {a = "b\r\nc: d"}`:      "response_headers.a",
		listen + "response_headers = {content-length = '1'}": "response_headers.content-length",
		listen + "auth = {user = 'a'}":                       "auth",
		listen + "tls = {cert = 'a', key = 'b'}":             "tls",
	} {
		if _, err := settingstest.TryBuild(t, Spec(), config); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: got %v", config, err)
		}
	}
}

func TestAPortInUseIsAnErrorWithARemedy(t *testing.T) {
	first := start(t, smallBudget, "")
	second := settingstest.Build(t, Spec(), fmt.Sprintf("listen = '%s'", first.in.Addr())).(*input)
	err := second.Open(t.Context(), sdk.Env{Memory: first.Account, Log: slog.New(slog.DiscardHandler)})
	if err == nil || !strings.Contains(err.Error(), "in use") || !strings.Contains(err.Error(), "change `listen`") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyPOSTAndPUTAreTaken(t *testing.T) {
	f := start(t, smallBudget, "")
	const request = "%s /any/path HTTP/1.1\r\nHost: test\r\nContent-Length: 1\r\n\r\nx"
	for _, method := range []string{"GET", "DELETE", "PATCH"} {
		a := f.answerOn(f.send(request, method))
		f.expect(a, 405, "METHOD_NOT_ALLOWED")
		if a.header.Get("Allow") != "POST, PUT" {
			t.Errorf("Allow is %q", a.header.Get("Allow"))
		}
	}
	f.expect(f.answerOn(f.send(request, "PUT")), 200, "ok")
	if got := len(f.Await(0)); got != 1 {
		t.Errorf("%d events were taken", got)
	}
}

func TestAnUnknownEncodingGets415(t *testing.T) {
	f := start(t, smallBudget, "")
	f.expect(f.post("x", "Content-Encoding", "br"), 415, `"br" is not supported`)
	f.expect(f.post("x", "Content-Encoding", "gzip", "Content-Encoding", "zstd"), 415, `"gzip, zstd"`)
	f.expectNumbered(f.Await(0), 0)
}

func TestChunkedPipelinedAndOldRequestsAreTaken(t *testing.T) {
	f := start(t, smallBudget, "")
	conn := f.send("POST / HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n2\r\non\r\n5\r\ne\ntwo\r\n0\r\n\r\n" +
		"POST / HTTP/1.0\r\nContent-Length: 5\r\n\r\nthree")
	answers, err := io.ReadAll(conn)
	if got := strings.Join(summaries(f.Await(0)), " "); err != nil || got != "one two three" || strings.Count(string(answers), " 200 OK") != 2 {
		t.Errorf("took %q and answered %q, %v", got, answers, err)
	}
}

func TestOnlyTheRightCredentialsGetIn(t *testing.T) {
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	for _, c := range []struct{ config, right, wrong, challenge string }{
		{"auth = {token = 'sesame'}", "bearer sesame", "Bearer sesam", "Bearer"},
		{"auth = {user = 'ann', password = 'a:b'}", basic("ann:a:b"), basic("ann:a"), `Basic realm="pipeline"`},
	} {
		f := start(t, smallBudget, c.config)
		// The body is larger than the socket's buffers, so it must be read for the answer to be seen.
		for _, a := range []answer{f.post("x"), f.post(numberedLines(8000), "Authorization", c.wrong)} {
			f.expect(a, 401, "UNAUTHORIZED")
			if a.header.Get("WWW-Authenticate") != c.challenge {
				t.Errorf("the challenge is %q", a.header.Get("WWW-Authenticate"))
			}
		}
		f.expect(f.post(numberedLines(1), "Authorization", c.right), 200, "ok")
		f.expectNumbered(f.Await(0), 1)
	}
}

func startTLS(t *testing.T, authority tlstest.Authority, more string) *fixture {
	t.Helper()
	f := start(t, smallBudget, fmt.Sprintf("tls = {cert = %q, key = %q, ca = %q%s}", authority.Cert, authority.Key, authority.CA, more))
	f.url = strings.Replace(f.url, "http", "https", 1)
	return f
}

// postAs sends one event on a new connection, and returns why it was not taken.
func (f *fixture) postAs(config *tls.Config) error {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	request, _ := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.url, strings.NewReader(numberedLines(1)))
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

func TestTLSTakesOnlyClientsOfItsAuthority(t *testing.T) {
	ours, theirs := tlstest.New(t), tlstest.New(t)
	f := startTLS(t, ours, ", require_client_cert = true")
	for name, certificates := range map[string][]tls.Certificate{"no": nil, "a foreign": theirs.Config.Certificates} {
		config := ours.Config.Clone()
		config.Certificates = certificates
		if f.postAs(config) == nil {
			t.Errorf("a client with %s certificate got in", name)
		}
	}
	f.expect(f.answerOn(f.begin(1, "x")), 400, "use https://")
	if err := f.postAs(ours.Config); err != nil {
		t.Fatal(err)
	}
	f.expectNumbered(f.Await(0), 1)
	leaf, err := x509.ParseCertificate(ours.Config.Certificates[0].Certificate[0])
	if got := field(f.Await(1)[0], "@metadata.peer.subject"); err != nil || got == "" || got != leaf.Subject.String() {
		t.Errorf("the subject is %q, %v", got, err)
	}
}

func TestReloadReadsTheCertificatesAgainAndKeepsTheOldOnFailure(t *testing.T) {
	old, renewed := tlstest.New(t), tlstest.New(t)
	f := startTLS(t, old, "")
	if err := os.Rename(renewed.Cert, old.Cert); err != nil {
		t.Fatal(err)
	}
	if reload, post := f.in.Reload(), f.postAs(old.Config); reload == nil || post != nil {
		t.Fatalf("with a certificate that is not the key's: reload %v, post %v", reload, post)
	}
	if err := errors.Join(os.Rename(renewed.Key, old.Key), os.Rename(renewed.CA, old.CA), f.in.Reload(), f.postAs(renewed.Config)); err != nil {
		t.Fatal(err)
	}
}

func TestASilentClientIsDisconnected(t *testing.T) {
	t.Parallel()
	f := start(t, smallBudget, "idle_timeout = '2s'")
	mute, halfway := f.send(""), f.begin(100, "one\n")
	if _, err := mute.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("a client that sends nothing got %v", err)
	}
	f.expect(f.answerOn(halfway), 503, "idle_timeout (2s)")
	_ = halfway.Close()
	f.eventually("no connection is counted", func() bool { return f.in.Measure()[0].Value == 0 })
	f.expectNumbered(f.Await(0), 0)
}

func TestAHeaderPastItsLimitsIsRefused(t *testing.T) {
	f := start(t, smallBudget, "")
	var many strings.Builder
	for i := range 120 {
		fmt.Fprintf(&many, "X-%d: 1\r\n", i)
	}
	for _, header := range []string{many.String(), "X: " + strings.Repeat("x", 20<<10) + "\r\n"} {
		f.expect(f.answerOn(f.send("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 1\r\n%s\r\nx", header)), 431, "")
	}
	f.expectNumbered(f.Await(0), 0)
}

func FuzzAnyBodyIsTakenOrRefusedWhole(f *testing.F) {
	encodings := []string{"identity", "gzip", "deflate", "zstd"}
	types := []string{"text/plain", "application/json", "application/x-ndjson"}
	f.Add("[{\"a\":1},\n2]", uint8(0), uint8(1))
	f.Add(compressed(compressions[0].writer, "a\nb"), uint8(1), uint8(0))
	f.Add(compressed(compressions[2].writer, "{}\n{"), uint8(2), uint8(2))
	f.Add(compressed(compressions[4].writer, "\xFF\xFEa\x00"), uint8(3), uint8(1))
	f.Fuzz(func(t *testing.T, body string, encoding, contentType uint8) {
		in := start(t, smallBudget, "max_body_size = '64KiB'\nmax_event_size = '100B'")
		a := in.post(body, "Content-Encoding", encodings[int(encoding)%len(encodings)], "Content-Type", types[int(contentType)%len(types)])
		if refused := a.status == 400 || a.status == 413; a.status != 200 && (!refused || len(in.Await(0)) > 0) {
			t.Fatalf("got %d %s, with %d events taken", a.status, a.Message, len(in.Await(0)))
		}
	})
}
