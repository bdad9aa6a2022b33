package http

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pipeline/pipeline/plugins/sdk/sdktest"
)

const failed = `"tags":["_httprequestfailure"]}`

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func open(t *testing.T, url, settings string) *sdktest.Filter {
	return sdktest.OpenFilter(t, Spec(), fmt.Sprintf("url = %q\ntarget = 'r'\n%s", url, settings))
}

func expect(t *testing.T, f *sdktest.Filter, in []string, want ...string) {
	t.Helper()
	events, err := f.Apply(in...)
	if got := sdktest.JSON(events); err != nil || !slices.Equal(got, want) {
		t.Errorf("\n got %.500v, %v\nwant %.500v", got, err, want)
	}
}

func TestAnEventsTextStaysText(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, r.Method, r.RequestURI, r.Header.Get("X-Id"), r.Header.Get("Authorization"), r.Header.Get("Content-Type"), string(body))
	})
	const in = `{"v":"a/b?c=\"d\"&e","n":{"x":1},"base":"BASE"}`
	for _, c := range [][3]string{
		{url + "/u/%{v}?a=1", "query = { q = '%{v}', l = [1, 2] }", "GET /u/a%2Fb%3Fc%3D%22d%22%26e?a=1&l=1&l=2&q=a%2Fb%3Fc%3D%22d%22%26e"},
		{"%{base}/%{n.x}", "headers = { X-Id = '%{v}' }\nauth.token = 't'", `GET /1 a/b?c="d"&e Bearer t`},
		{url, "method = 'PUT'\nbody = 'v=%{v}'", `PUT /   text/plain v=a/b?c="d"&e`},
		{url, "method = 'POST'\nbody = { 'k%{n.x}' = ['%{v}', 2, true] }", `POST /   application/json {"k1":["a/b?c=\"d\"&e",2,true]}`},
		{url, "method = 'POST'\nbody_format = 'json'\n" + `body = '{"\"":"%{v}","n":%{n},"v":%{v}}'`,
			`POST /   application/json {"\"":"a/b?c=\"d\"&e","n":{"x":1},"v":"a/b?c=\"d\"&e"}`},
	} {
		f := open(t, c[0], c[1]+"\nremove = ['v', 'n', 'base']")
		expect(t, f, []string{strings.Replace(in, "BASE", url, 1)}, `{"r":`+strconv.Quote(c[2])+`}`)
	}
	f := open(t, url+"/u/%{a}/x", "headers = { X-Id = '%{b}' }")
	for _, fields := range []string{`{"a":"..","b":"x"`, `{"a":"x","b":"x\r\nY: z"`, `{"b":"x"`} {
		expect(t, f, []string{fields + "}"}, fields+","+failed)
	}
}

func TestResponses(t *testing.T) {
	var elsewhere atomic.Int64
	other := serve(t, func(http.ResponseWriter, *http.Request) { elsewhere.Add(1) })
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Date"] = nil
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		switch r.URL.Path {
		case "/json":
			_, _ = io.WriteString(w, "\uFEFF{ \"n\": 12345678901234567890 }\r\n")
		case "/broken":
			_, _ = io.WriteString(w, "{")
		case "/none":
			w.Header()["X-Twice"] = []string{"a", "b"}
			w.WriteHeader(http.StatusNoContent)
		case "/here":
			http.Redirect(w, r, "/json", http.StatusFound)
		case "/away":
			http.Redirect(w, r, other, http.StatusFound)
		case "/endless":
			for r.Context().Err() == nil {
				_, _ = w.Write(make([]byte, 4096))
			}
		case "/silent":
			<-r.Context().Done()
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
	const value = `{"r":{"n":12345678901234567890}}`
	expect(t, open(t, url+"/%{message}", `remove = ["message"]`), strings.Fields("json broken none here away endless absent"),
		value, `{"message":"broken","tags":["_jsonparsefailure"]}`, `{}`, value,
		`{"message":"away",`+failed, `{"message":"endless",`+failed, `{"message":"absent",`+failed)
	expect(t, open(t, url+"/none", `target_headers = "h"`), []string{`{}`}, `{"h":{"content-type":"application/json; charset=utf-8","x-twice":["a","b"]}}`)
	expect(t, open(t, url+"/silent", `timeout = "20ms"`), []string{`{}`}, `{`+failed)
	if elsewhere.Load() > 0 {
		t.Error("a redirect to another server was followed")
	}
}

func TestRequestsRunTogetherAndLargeResponsesKeepTheirOrder(t *testing.T) {
	const concurrency = 4
	var arrived sync.WaitGroup
	arrived.Add(concurrency)
	var requests, active atomic.Int64
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if active.Add(1) > concurrency {
			t.Error("too many requests at a time")
		}
		if requests.Add(1) <= concurrency {
			arrived.Done()
			arrived.Wait()
		}
		active.Add(-1)
		_, _ = io.WriteString(w, strings.Repeat(r.URL.Path, smallBody))
	})
	var in, want []string
	for i := range 20 {
		in = append(in, strconv.Itoa(i))
		want = append(want, `{"r":"`+strings.Repeat("/"+in[i], smallBody)+`"}`)
	}
	expect(t, open(t, url+"/%{message}", "remove = ['message']\nconcurrency = 4\ntimeout = '1m'"), in, want...)
}

func TestOnlyRequestsThatChangeNothingAreSharedOrRepeated(t *testing.T) {
	for _, c := range []struct {
		settings        string
		served, dropped int64
	}{{``, 1, 2}, {`cache_ttl = "0s"`, 4, 2}, {`method = "POST"`, 4, 1}, {"method = 'POST'\ncache_ttl = '1h'\nretries = 2", 1, 3}} {
		var served, dropped atomic.Int64
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/drop" {
				dropped.Add(1)
				panic(http.ErrAbortHandler)
			}
			served.Add(1)
		})
		f := open(t, url+"/%{message}", c.settings)
		expect(t, f, []string{"drop"}, `{"message":"drop",`+failed)
		for range 2 {
			expect(t, f, []string{"a", "a"}, `{"message":"a","r":""}`, `{"message":"a","r":""}`)
		}
		if served.Load() != c.served || dropped.Load() != c.dropped {
			t.Errorf("%q: %d were served and %d dropped", c.settings, served.Load(), dropped.Load())
		}
	}
}

func TestRefusals(t *testing.T) {
	for settings, want := range map[string]string{
		`url = "example.com"`:                           "is not a URL",
		"url = 'http://a'\nheaders = { 'a b' = 'c' }":   "not a header's name",
		"url = 'http://a'\ntls = { server_name = 'a' }": "write https://",
		"url = 'http://a'\nproxy = 'proxy'":             "proxy: is not a URL",
	} {
		if err := sdktest.Check(t, Spec(), "target = 'r'\n"+settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", settings, err, want)
		}
	}
}
