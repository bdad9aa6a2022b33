package http

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const lines = "url = %q\ncodec = 'line'\n"

type request = outputtest.Request

func TestABodyIsNDJSONOrAnArray(t *testing.T) {
	const first, second = "{" + outputtest.Stamp + `,"message":"a\r\nX-Added: 1"}`, "{" + outputtest.Stamp + `,"n":1}`
	for text, want := range map[string]string{
		"":                               "POST /in?a=b application/x-ndjson " + first + "\n" + second + "\n",
		"body = 'array'\nmethod = 'PUT'": "PUT /in?a=b application/json [" + first + "," + second + "]",
	} {
		s := outputtest.Serve(t, nil, nil)
		outputtest.Open(t, Spec(), "url = %q\n%s", s.URL+"/in?a=b", text).Send("a\r\nX-Added: 1", `{"n":1}`)
		r := s.Requests()[0]
		if got := strings.Join([]string{r.Method, r.RequestURI, r.Header.Get("Content-Type"), r.Text}, " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestHeadersAndCredentialsAreSentAsWrittenWhateverTheEventSays(t *testing.T) {
	for text, want := range map[string]string{
		"auth = { user = 'ann', password = 'pw' }": "Basic YW5uOnB3",
		"auth = { token = 'abc' }":                 "Bearer abc",
	} {
		s := outputtest.Serve(t, nil, nil)
		outputtest.Open(t, Spec(), lines+"headers = { X-Source = '%%{message}', content-type = 'text/x-log' }\n%s", s.URL, text).Send("a\r\nX-Added: 1")
		h := s.Requests()[0].Header
		if h.Get("Authorization") != want || h.Get("X-Source") != "%{message}" || h.Get("Content-Type") != "text/x-log" || h.Get("X-Added") != "" {
			t.Errorf("got %v", h)
		}
	}
}

func TestTemporaryAndPermanentFailuresAreToldApart(t *testing.T) {
	s := outputtest.Serve(t, nil, func(w http.ResponseWriter, r request) {
		status, _ := strconv.Atoi(strings.TrimSpace(r.Text))
		http.Error(w, "the server's words", status)
	})
	o := outputtest.Open(t, Spec(), lines, s.URL)
	for verdict, statuses := range map[string]string{"a": "200 202 204", "r": "301 401 403 408 425 429 500 502 503 504", "d": "400 404 409 413 422"} {
		for status := range strings.FieldsSeq(statuses) {
			if got := o.Expect(verdict, "answered "+status, status); verdict != "a" && !strings.Contains(got.Reasons[0], "the server's words") {
				t.Errorf("got the reason %q", got.Reasons[0])
			}
		}
	}
	s.Close()
	o.Expect("r", "request to "+s.URL+" failed", "200")
}

func TestRetryAfterIsPassedOn(t *testing.T) {
	s := outputtest.Serve(t, nil, func(w http.ResponseWriter, r request) {
		w.Header().Set("Retry-After", strings.TrimSpace(r.Text))
		w.WriteHeader(http.StatusTooManyRequests)
	})
	o := outputtest.Open(t, Spec(), lines, s.URL)
	date := func(from time.Duration) string { return time.Now().Add(from).UTC().Format(http.TimeFormat) }
	for header, want := range map[string]time.Duration{
		"600": 10 * time.Minute, date(20 * time.Minute): 20 * time.Minute, "99999999999999999999999": time.Hour,
		"soon": 0, "-1": 0, date(-time.Hour): 0,
	} {
		var got time.Duration
		if after, ok := errors.AsType[*sdk.RetryAfter](o.Expect("r", "429", header).Err); ok {
			got = after.Delay
		}
		if got.Round(5*time.Minute) != want {
			t.Errorf("%s: got %v, want %v", header, got, want)
		}
	}
}

func TestA413SplitsTheRequestAndARetryRepeatsNothing(t *testing.T) {
	s := outputtest.Serve(t, nil, func(w http.ResponseWriter, r request) {
		if len(r.Text) > 10 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else if strings.Contains(r.Text, "busy") {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	o := outputtest.Open(t, Spec(), lines, s.URL)
	o.Expect("aadaa", "413", "0", "1", "far too long for it", "3", "4")
	o.Expect("aarr", "503", "0000", "1111", "busy", "3333")
}

func TestABodyOfAnySizeHasALengthAndMayBeCompressed(t *testing.T) {
	texts := outputtest.Numbered(3000, "%01000d")
	for _, c := range []struct {
		compression, encoding string
		budget                int64
	}{{"none", "", 16 << 20}, {"none", "", 64 << 10}, {"gzip", "gzip", 4 << 20}, {"zstd", "zstd", 4 << 20}, {"gzip", "", 64 << 10}} {
		s := outputtest.Serve(t, nil, nil)
		o := outputtest.OpenWithin(t, settingstest.Build(t, Spec(), fmt.Sprintf(lines+"compression = %q", s.URL, c.compression)), c.budget)
		o.Send(texts...)
		o.Send(texts[0])
		r := s.Requests()[0]
		if r.Text != strings.Join(texts, "\n")+"\n" || r.ContentLength <= 0 || r.Header.Get("Content-Encoding") != c.encoding {
			t.Errorf("%+v: got %d bytes with %v", c, len(r.Text), r.Header)
		}
	}
}

func TestRequestsInParallelShareASmallBudget(t *testing.T) {
	s := outputtest.Serve(t, nil, nil)
	o := outputtest.OpenWithin(t, settingstest.Build(t, Spec(), fmt.Sprintf(lines, s.URL)), 256<<10)
	texts := outputtest.Numbered(200, "%01000d")
	var sending sync.WaitGroup
	for range 16 {
		sending.Go(func() {
			if got := o.Try(texts...); got.Err != nil {
				t.Error(got.Err)
			}
		})
	}
	sending.Wait()
	if all := s.Requests(); len(all) != 16 || slices.ContainsFunc(all, func(r request) bool { return r.Text != strings.Join(texts, "\n")+"\n" }) {
		t.Errorf("%d requests came, or one was not whole", len(all))
	}
}

func TestUnansweredRequestsStayWithinTheAccountAndTheDescriptors(t *testing.T) {
	const requests = 128
	for name, c := range map[string]struct {
		budget      int64
		exhausted   bool
		connections int
	}{"memory": {1 << 20, false, 8}, "descriptors": {64 << 20, true, 2}, "neither": {64 << 20, false, requests}} {
		t.Run(name, func(t *testing.T) {
			answer := make(chan struct{})
			s := outputtest.Serve(t, nil, func(http.ResponseWriter, request) { <-answer })
			o := outputtest.OpenWithin(t, settingstest.Build(t, Spec(), fmt.Sprintf(lines, s.URL)), c.budget)
			if c.exhausted {
				o.ExhaustDescriptors()
			}
			var sending sync.WaitGroup
			for range requests {
				sending.Go(func() {
					if got := o.Try("x"); got.Err != nil {
						t.Error(got.Err)
					}
				})
			}
			for deadline := time.Now().Add(time.Minute); len(s.Requests()) < c.connections && time.Now().Before(deadline); {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(50 * time.Millisecond) // for any that should not come
			usage, descriptors := o.Account.Usage(), o.Descriptors.Usage().Used
			if got := len(s.Requests()); got != c.connections || usage.Used > usage.Max || descriptors < int64(got-2) {
				t.Errorf("%d requests are open, want %d; they hold %d descriptors and %+v", got, c.connections, descriptors, usage)
			}
			close(answer)
			sending.Wait()
		})
	}
}

func TestOnlyARedirectThatKeepsTheBodyAndTheServerIsFollowed(t *testing.T) {
	other := outputtest.Serve(t, nil, nil)
	s := outputtest.Serve(t, nil, func(w http.ResponseWriter, r request) {
		var status int
		var target string
		_, _ = fmt.Sscan(r.Text, &status, &target)
		if r.URL.Path != "/moved" {
			http.Redirect(w, r.Request, target, status)
		}
	})
	o := outputtest.Open(t, Spec(), lines, s.URL)
	o.Send("307 /moved")
	if s.Requests()[1].Text != "307 /moved\n" {
		t.Error("the body was not sent again")
	}
	o.Expect("r", "configure the URL", "302 /moved")
	o.Expect("r", "configure the URL", "308 /loop")
	o.Expect("r", "it points to "+other.URL, "307 "+other.URL)
	if len(other.Requests()) > 0 {
		t.Error("another server got the events")
	}
}

func TestASilentServerIsARetryAfterTheTimeout(t *testing.T) {
	s := outputtest.Serve(t, nil, func(_ http.ResponseWriter, r request) { <-r.Context().Done() })
	outputtest.Open(t, Spec(), lines+"timeout = '50ms'", s.URL).Expect("r", "timeout of 50ms", "x")
}

func TestSecretsStayOutOfErrors(t *testing.T) {
	s := outputtest.Serve(t, nil, func(w http.ResponseWriter, r request) {
		_, password, _ := r.BasicAuth()
		http.Error(w, fmt.Sprint(r.RequestURI, r.Header, password), http.StatusUnauthorized)
	})
	url := strings.Replace(s.URL, "//", "//ann:secret-1@", 1) + "/secret-2?key=secret-3"
	o := outputtest.Open(t, Spec(), lines+"headers = { X-Key = 'secret-4' }", url)
	refused := o.Expect("r", "check the credentials", "x")
	s.Close()
	_, err := settingstest.TryBuild(t, Spec(), "url = 'ftp://ann:secret-5@host'")
	if text := fmt.Sprint(refused.Err, o.Try("x").Err, err, o.Log); strings.Contains(text, "secret-") || strings.Contains(text, "YW5u") {
		t.Errorf("got %s", text)
	}
}

func TestCertificatesAreCheckedPresentedAndReloaded(t *testing.T) {
	authority, ca := tlstest.New(t), tlstest.New(t).CA
	config := authority.Config.Clone()
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
	s := outputtest.Serve(t, config, nil)
	o := outputtest.Open(t, Spec(), lines+"tls = { ca = %q, cert = %q, key = %q }", s.URL, ca, authority.Cert, authority.Key)
	o.Expect("r", "certificate", "x")
	if err := errors.Join(os.Rename(authority.CA, ca), o.Output.(sdk.Reloader).Reload()); err != nil {
		t.Fatal(err)
	}
	o.Send("x")
}

func TestBadSettingsAreNamed(t *testing.T) {
	outputtest.Refuses(t, Spec(), "url = 'http://localhost'", map[string]string{
		"body = 'array'\ncodec = 'line'":     "needs JSON events",
		`headers = { X-A = "a\r\nX-B: b" }`:  "line break",
		`headers = { "X A" = "a" }`:          "not a header's name",
		`headers = { content-length = "1" }`: "is set automatically, from the body",
		"tls = {}":                           "write https://",
	})
}
