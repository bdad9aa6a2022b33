package output

import (
	"net/http"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

func httpOutput(o *plugin.Options) plugin.Output {
	n := plugin.NewNative("http")
	o.Require("url", "http_method")
	requests := compat.Requests{
		Method:  strings.ToUpper(o.Enum("http_method", "post", "put", "post", "patch", "delete", "get", "head")),
		Headers: map[string]event.Template{},
		Retried: readStatuses(o, "retryable_codes"),
		Ignored: readStatuses(o, "ignorable_codes"),
	}
	batch := readBody(o, &n, &requests)
	address := readURL(o, &n, &requests)
	for _, entry := range o.Hash("headers") {
		value := entry.Value.String()
		if strings.Contains(value, "%{") {
			requests.Headers[http.CanonicalHeaderKey(entry.Key)] = readTemplate(o, "headers", value)
		} else {
			n.Set("headers."+entry.Key, "headers", value)
		}
	}
	if batch && (!requests.Target.IsZero() || len(requests.Headers) > 0) {
		o.Fail("format", `with "json_batch", url and headers cannot hold %%{field}, since a request has many events: use "json"`)
	}
	plugin.Adjust(&n, func(s interface{ SetRequests(compat.Requests) }) { s.SetRequests(requests) })

	setLogin(&n, o.String("user", ""), o.String("password", ""))
	o.Bool("ssl_enabled", true) // the URL decides
	o.ClientTLS(&n, strings.HasPrefix(address, "https:"))
	refuseProxy(o)
	n.Set("timeout", "request_timeout", o.Duration("request_timeout", time.Second, time.Minute).String())
	if o.Bool("http_compression", false) {
		n.Set("compression", "http_compression", "gzip")
	}
	o.Value("codec") // which Logstash does not use either
	o.Ignore("requests are made in order, on a connection that is kept",
		"pool_max", "pool_max_per_route", "keepalive", "validate_after_inactivity", "connect_timeout", "socket_timeout")
	o.Ignore("a request that fails for now is retried for as long as it takes", "retry_failed", "automatic_retries", "retry_non_idempotent")
	o.Ignore("no cookie is kept, and only a redirect to the same server is followed", "cookies", "follow_redirects")
	return plugin.Output{Native: n}
}

// readURL returns the part of the URL that no event changes.
func readURL(o *plugin.Options, n *plugin.Native, requests *compat.Requests) string {
	address := o.String("url", "")
	if reference := strings.Index(address, "%{"); reference >= 0 {
		scheme, rest, _ := strings.Cut(address[:reference], "://")
		end := strings.IndexAny(rest, "/?")
		if end < 0 {
			o.Fail("url", "its host cannot hold %%{field}, which would let senders choose where requests go: use an output for each host, within an if")
			return address
		}
		end += len(scheme + "://")
		requests.Target = readTemplate(o, "url", address[end:])
		address = address[:end]
	}
	n.Set("url", "url", address)
	return address
}

// readBody reports whether a request holds a batch of events.
func readBody(o *plugin.Options, n *plugin.Native, requests *compat.Requests) (batch bool) {
	format := o.Enum("format", "json", "json", "json_batch", "form", "message")
	message := o.NativeTemplate("message", "")
	fields := readMapping(o)
	var c codec
	contentType := "application/json"
	switch {
	case format == "message":
		o.Require("message")
		c.format = message
		contentType = "text/plain"
	case format == "form":
		c.encoding.Write = fields.writeForm
		contentType = "application/x-www-form-urlencoded"
	case fields != nil:
		c.encoding.Write = fields.writeJSON
	}
	c.apply(n)
	requests.ContentType = o.String("content_type", contentType)
	n.Set("body", "format", "single")
	if format == "json_batch" {
		n.Set("body", "format", "array")
	}
	return format == "json_batch"
}
