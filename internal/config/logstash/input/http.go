package input

import (
	"bytes"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/lang/field"
)

func httpInput(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("http")}
	in.Set("listen", "port", o.Address(everyAddress, 8080))
	in.Set("auth.user", "user", o.String("user", ""))
	in.Set("auth.password", "password", o.String("password", ""))
	in.Set("max_body_size", "max_content_length", o.Bytes("max_content_length", 100<<20))
	in.Settings["health_path"] = "" // a GET is an event too
	headers := map[string]any{"Content-Type": "text/plain"}
	if o.Has("response_headers") {
		clear(headers)
	}
	for _, entry := range o.Hash("response_headers") {
		headers[entry.Key] = entry.Value.String()
	}
	in.Set("response_headers", "response_headers", headers)
	o.Ignore("requests are taken side by side, within the memory limit", "threads", "max_pending_requests")
	o.ServerTLS(&in.Native, false)
	in.useCodec(o, "plain", messages)

	status, _ := strconv.Atoi(o.Enum("response_code", strconv.Itoa(http.StatusOK), "200", "201", "202", "204"))
	endpoint := compat.Endpoint{Status: status, Framings: map[string]compat.Framing{}}
	h := newHTTPOrigin(o)
	additional := o.Hash("additional_codecs")
	if !o.Has("additional_codecs") {
		additional = []syntax.Entry{{Key: "application/json", Value: syntax.Value{Text: "json"}}}
	}
	for _, entry := range additional {
		block := &syntax.Plugin{Position: o.Position("additional_codecs"), Name: entry.Value.String()}
		c := in.readCodec(plugin.NewOptions(o.Context, "codec", block), messages)
		endpoint.Framings[strings.ToLower(entry.Key)] = c.framing
		h.codecs[strings.ToLower(entry.Key)] = c.decoder
	}
	plugin.Adjust(&in.Native, func(s interface{ SetEndpoint(compat.Endpoint) }) { s.SetEndpoint(endpoint) })
	in.origin = h.describe
	return in
}

// httpOrigin gives events the fields of their request.
type httpOrigin struct {
	ecs    bool
	codecs map[string]decoder // by media type
	// headers is zero if they go to their usual place in "@metadata".
	host, headers field.Ref

	version, method, userAgent, domain, port, path, mimeType, size field.Ref
}

func newHTTPOrigin(o *plugin.Options) *httpOrigin {
	return &httpOrigin{
		ecs:       o.ECS(),
		codecs:    map[string]decoder{},
		host:      o.Field("remote_host_target_field", o.ByECS("[host][ip]", "host")),
		headers:   o.Field("request_headers_target_field", o.ByECS("", "headers")),
		version:   field.Of("http", "version"),
		method:    field.Of("http", "method"),
		userAgent: field.Of("user_agent", "original"),
		domain:    field.Of("url", "domain"),
		port:      field.Of("url", "port"),
		path:      field.Of("url", "path"),
		mimeType:  field.Of("http", "request", "mime_type"),
		size:      field.Of("http", "request", "body", "bytes"),
	}
}

func (h *httpOrigin) describe(recorded event.Value, to *origin) {
	request := member(recorded, "request")
	if own := h.codecs[member(request, "type").String()]; own != nil {
		to.codec = own
	}
	if json, ok := to.codec.(*jsonDecoder); ok && member(recorded, "split").Bool() {
		to.codec = &jsonDecoder{target: json.target}
	}
	to.strict = true
	headers := event.ParseJSON(appendHeaders(nil, request))
	if h.headers.IsZero() {
		to.writeMetadata(`{"input":{"http":{"request":{"headers":?}}}}`, headers)
	} else {
		to.force(h.headers, headers)
	}
	to.force(h.host, member(recorded, "peer", "ip"))
	if !h.ecs {
		return
	}
	to.force(h.version, member(request, "protocol"))
	to.force(h.method, member(request, "method"))
	to.force(h.path, member(request, "target"))
	to.force(h.userAgent, member(request, "headers", "user-agent"))
	to.force(h.mimeType, member(request, "headers", "content-type"))
	to.force(h.size, member(request, "headers", "content-length"))
	domain := member(request, "host").String()
	if name, port, err := net.SplitHostPort(domain); err == nil {
		domain = name
		if number, err := strconv.ParseInt(port, 10, 32); err == nil {
			to.force(h.port, event.Int(number))
		}
	}
	if domain != "" {
		to.force(h.domain, event.Text(domain))
	}
}

// appendHeaders appends a request's headers as an object, under the names that Logstash gives them.
func appendHeaders(dst []byte, request event.Value) []byte {
	headers := member(request, "headers")
	dst = append(dst, '{')
	for name, value := range headers.Members() {
		if string(name) != "accept" && string(name) != "user-agent" {
			dst = value.AppendJSON(field.AppendKey(dst, bytes.ReplaceAll(name, []byte("-"), []byte("_"))))
		}
	}
	// These come last, and so replace any header of the same name.
	add := func(name string, value event.Value) { dst = value.AppendJSON(field.AppendKey(dst, []byte(name))) }
	add("http_accept", member(headers, "accept"))
	add("http_user_agent", member(headers, "user-agent"))
	add("http_host", member(request, "host"))
	add("http_version", member(request, "protocol"))
	add("request_method", member(request, "method"))
	add("request_path", member(request, "target"))
	return append(dst, '}')
}
