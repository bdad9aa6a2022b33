// Package http asks a web service about each event.
package http

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/lookup"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/transport/auth"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	URL             sdk.Secret              `toml:"url" required:"true" help:"The URL, as a template. Field values are percent-encoded, except for a field at the very start."`
	Method          string                  `toml:"method" default:"GET" enum:"GET,HEAD,POST,PUT,PATCH,DELETE" help:"The request's method."`
	Query           sdk.Table[[]sdk.Secret] `toml:"query" help:"Parameters to add to the URL, as templates."`
	Headers         sdk.Table[sdk.Secret]   `toml:"headers" help:"Headers to send, as templates."`
	Body            any                     `toml:"body" help:"A template, or a table or a list that is sent as JSON with its strings filled in."`
	BodyFormat      string                  `toml:"body_format" default:"text" enum:"text,json" help:"The format of a body that is given as one template."`
	Target          event.Path              `toml:"target" required:"true" help:"The field to replace with the response: its value if it is JSON, and else its text."`
	TargetHeaders   event.Path              `toml:"target_headers" help:"The field to replace with the response's headers. Default: they are not stored."`
	Auth            *auth.Settings          `toml:"auth" help:"Credentials to send with every request."`
	TLS             *tlsconfig.Client       `toml:"tls" help:"Certificates for an https URL."`
	Proxy           sdk.Secret              `toml:"proxy" help:"The URL of a proxy. Default: as HTTP_PROXY, HTTPS_PROXY and NO_PROXY say."`
	FollowRedirects bool                    `toml:"follow_redirects" default:"true" help:"Whether to follow a redirect within the same server."`
	Timeout         time.Duration           `toml:"timeout" default:"10s" help:"How long a lookup may take, retries included."`
	Retries         *int                    `toml:"retries" min:"0" max:"100" help:"How many more times to ask when there is no response. Default: 1, but 0 for POST and PATCH."`
	Concurrency     int                     `toml:"concurrency" default:"8" min:"1" max:"1024" help:"The most requests at a time."`
	MaxResponseSize sdk.Size                `toml:"max_response_size" default:"1MiB" help:"A larger response is a failure."`
	CacheSize       int                     `toml:"cache_size" default:"10000" min:"1" help:"The most responses to keep."`
	CacheTTL        *time.Duration          `toml:"cache_ttl" help:"How long a response is cached for identical requests. With 0s each event makes its own request. Default: 1m for GET and HEAD, and else 0s."`
	FailedCacheTTL  time.Duration           `toml:"failed_cache_ttl" default:"5s" help:"How long a failure is cached. It is never longer than cache_ttl."`
	edit.SuccessSettings
	TagOnFailure     []string `toml:"tag_on_failure" default:"_httprequestfailure" help:"The tags of an event whose request fails, or gets a status other than 2xx."`
	TagOnJSONFailure []string `toml:"tag_on_json_failure" default:"_jsonparsefailure" help:"The tags of an event whose response says that it is JSON, and is not."`
	compat.Logstash
}

// Spec describes the http filter.
func Spec() sdk.Spec[sdk.Filter] {
	spec := sdk.NewSpec("http", "Asks a web service about each event, and stores the response in a field.", build)
	spec.Blocking = true
	spec.Network = true
	return spec
}

type filter struct {
	config
	lookups      *lookup.Filter
	form         *requestForm
	certificates *tlsconfig.Source
	proxy        func(*http.Request) (*url.URL, error)
	client       atomic.Pointer[http.Client]
	retries      int
	cacheTTL     time.Duration
	success      *edit.Success
	logger       *slog.Logger
}

func build(c config) (sdk.Filter, error) {
	form, formErr := newRequestForm(&c)
	certificates, tlsErr := c.TLS.Load()
	proxy, proxyErr := parseProxy(string(c.Proxy))
	success, err := c.Success()
	errs := []error{formErr, tlsErr, proxyErr, c.Auth.Check(), err}
	if c.Timeout <= 0 {
		errs = append(errs, sdk.Invalid("timeout", "must be above 0s"))
	}
	if c.TLS != nil && strings.HasPrefix(string(c.URL), "http:") {
		errs = append(errs, sdk.Invalid("tls", "is set, but the URL would not use it: write https://"))
	}
	f := &filter{config: c, form: form, certificates: certificates, proxy: proxy, success: success}
	f.chooseByMethod()
	f.lookups = &lookup.Filter{Client: lookup.Client{
		Questions:   1,
		Ask:         func(e *event.Event, s *edit.Scratch, add func([]byte)) { add(form.question(e, s)) },
		Fetch:       f.fetch,
		Apply:       f.apply,
		Concurrency: c.Concurrency,
		CallSize:    callSize,
	}}
	if f.cacheTTL > 0 {
		f.lookups.CacheSize = c.CacheSize
	}
	return f, errors.Join(errs...)
}

// chooseByMethod neither repeats nor leaves out a request that may change something, unless it is told to.
func (f *filter) chooseByMethod() {
	switch {
	case f.Retries != nil:
		f.retries = *f.Retries
	case f.Method != http.MethodPost && f.Method != http.MethodPatch:
		f.retries = 1
	}
	switch {
	case f.CacheTTL != nil:
		f.cacheTTL = *f.CacheTTL
	case f.Method == http.MethodGet || f.Method == http.MethodHead:
		f.cacheTTL = time.Minute
	}
}

func parseProxy(text string) (func(*http.Request) (*url.URL, error), error) {
	if text == "" {
		return http.ProxyFromEnvironment, nil
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Hostname() == "" {
		return nil, sdk.Invalid("proxy", "is not a URL such as http://proxy.example.com:3128")
	}
	return http.ProxyURL(proxy), nil
}

// Open implements sdk.Opener.
func (f *filter) Open(ctx context.Context, env sdk.Env) error {
	f.logger = env.Log
	f.client.Store(f.newClient())
	return f.lookups.Open(ctx, env)
}

// Reload reads the certificates again, and uses them from the next request.
func (f *filter) Reload() error {
	if err := f.certificates.Reload(); err != nil || f.certificates == nil {
		return err
	}
	f.client.Swap(f.newClient()).CloseIdleConnections()
	return nil
}

// Close implements io.Closer.
func (f *filter) Close() error {
	f.client.Load().CloseIdleConnections()
	return f.lookups.Close()
}

// Measure implements sdk.Measurer.
func (f *filter) Measure() []sdk.Metric { return f.lookups.Measure() }

// Assets implements sdk.AssetHolder, for the connections that stay open between batches.
func (f *filter) Assets() []sdk.Asset {
	const connectionSize = 64 << 10
	return []sdk.Asset{{Size: f.Concurrency * connectionSize}}
}

// Filter implements sdk.Filter.
func (f *filter) Filter(ctx context.Context, events []*event.Event) error {
	return f.lookups.Filter(ctx, events)
}

func (f *filter) apply(e *event.Event, answers []lookup.Answer, s *edit.Scratch) {
	answer := answers[0]
	if answer.Outcome != lookup.Found {
		e.Fail(func() string { return whyNoResponse(answer) }, f.TagOnFailure...)
		return
	}
	if answer.Meta != nil && !e.Set(f.TargetHeaders, event.ParseJSON(answer.Meta)) {
		edit.FailToSet(e, f.TargetHeaders, f.TagOnFailure)
		return
	}
	switch body := bodyOf(answer.Data); {
	case answer.Data == nil:
	case !body.Exists():
		e.Fail(func() string { return "the response: " + edit.WhyNotJSON(answer.Data[1:]) }, f.TagOnJSONFailure...)
		if !f.FollowsLogstash() {
			return
		}
	case !e.Set(f.Target, body):
		edit.FailToSet(e, f.Target, f.TagOnFailure)
		return
	}
	f.success.Apply(e, s)
}

func whyNoResponse(answer lookup.Answer) string {
	switch {
	case answer.Outcome == lookup.Absent:
		return "cannot build a request from the event: check the fields in the URL, the headers and the body"
	case len(answer.Data) == 0:
		return "the request failed"
	}
	return "the request failed: " + string(answer.Data)
}

// bodyOf returns the value of an answer's data, or Missing.
func bodyOf(data []byte) event.Value {
	switch {
	case len(data) == 0:
		return event.Value{}
	case data[0] == textBody:
		return event.TextBytes(data[1:])
	case len(data) == 1:
		return event.Nil()
	}
	return event.ParseJSON(data[1:])
}
