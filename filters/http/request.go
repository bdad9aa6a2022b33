package http

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// pair is a query's parameter or a header.
type pair struct{ name, value event.Template }

// requestForm is the templates of a request. Filled in, it is a question: the URL, the body, and each
// header's name and value, all followed by their lengths so that they can be built in place.
type requestForm struct {
	url            event.Template
	query, headers []pair
	body           func(dst []byte, e *event.Event) []byte
}

func newRequestForm(c *config) (*requestForm, error) {
	f := &requestForm{}
	var errs []error
	template := func(key, text string) event.Template {
		t, err := event.ParseTemplate(text)
		if err != nil {
			errs = append(errs, sdk.Invalid(key, "%w", err))
		}
		return t
	}
	f.url = template("url", string(c.URL))
	if text := strings.ToLower(string(c.URL)); !strings.HasPrefix(text, "http://") && !strings.HasPrefix(text, "https://") && !strings.HasPrefix(text, "%{") {
		errs = append(errs, sdk.Invalid("url", "is not a URL such as https://users.example.com/%%{user.id}"))
	}
	for _, entry := range c.Query {
		for _, value := range entry.Value {
			f.query = append(f.query, pair{template("query", entry.Key), template("query."+entry.Key, string(value))})
		}
	}
	for _, entry := range c.Headers {
		header := pair{template("headers", entry.Key), template("headers."+entry.Key, string(entry.Value))}
		if header.name.IsLiteral() && !httpguts.ValidHeaderFieldName(entry.Key) || !httpguts.ValidHeaderFieldValue(string(entry.Value)) {
			errs = append(errs, sdk.Invalid("headers", "%q is not a header's name, or its value holds a line break", entry.Key))
		}
		f.headers = append(f.headers, header)
	}
	switch text, isText := c.Body.(string); {
	case c.Body == nil:
		f.body = func(dst []byte, _ *event.Event) []byte { return dst }
	case isText && c.BodyFormat == "json":
		f.body = jsonText(template("body", text))
	case isText:
		f.body = template("body", text).Append
	default:
		f.body = jsonValue(c.Body, func(text string) event.Template { return template("body", text) })
	}
	return f, errors.Join(errs...)
}

// jsonText fills in a template of JSON. A field between quotes is escaped, and any other is taken as JSON.
func jsonText(t event.Template) func([]byte, *event.Event) []byte {
	return func(dst []byte, e *event.Event) []byte {
		read, quoted := len(dst), false
		return t.AppendEscaped(dst, e, func(dst, text []byte) []byte {
			for ; read < len(dst); read++ {
				switch dst[read] {
				case '\\':
					read++
				case '"':
					quoted = !quoted
				}
			}
			switch escaped := event.TextBytes(text).AppendJSON(nil); {
			case quoted:
				return append(dst, escaped[1:len(escaped)-1]...)
			case event.ParseJSON(text).Exists():
				return append(dst, text...)
			default:
				return append(dst, escaped...)
			}
		})
	}
}

// jsonValue spells a setting as JSON, with its strings and keys filled in as templates.
func jsonValue(value any, template func(string) event.Template) func([]byte, *event.Event) []byte {
	var parts []func([]byte, *event.Event) []byte
	brackets := "[]"
	switch value := value.(type) {
	case string:
		t := template(value)
		return func(dst []byte, e *event.Event) []byte { return event.TextBytes(t.Append(nil, e)).AppendJSON(dst) }
	case map[string]any:
		brackets = "{}"
		for _, key := range slices.Sorted(maps.Keys(value)) {
			name, member := jsonValue(key, template), jsonValue(value[key], template)
			parts = append(parts, func(dst []byte, e *event.Event) []byte { return member(append(name(dst, e), ':'), e) })
		}
	case []map[string]any:
		for _, element := range value {
			parts = append(parts, jsonValue(element, template))
		}
	case []any:
		for _, element := range value {
			parts = append(parts, jsonValue(element, template))
		}
	default:
		constant, _ := event.ValueOf(value)
		return func(dst []byte, _ *event.Event) []byte { return constant.AppendJSON(dst) }
	}
	return func(dst []byte, e *event.Event) []byte {
		dst = append(dst, brackets[0])
		for _, part := range parts {
			dst = part(field.Separate(dst), e)
		}
		return append(dst, brackets[1])
	}
}

// question fills in the form for an event, in s.Text. It is nil if the event has no room for it.
func (f *requestForm) question(e *event.Event, s *edit.Scratch) []byte {
	start := 0
	end := func(text []byte) {
		s.Text = binary.LittleEndian.AppendUint32(text, uint32(len(text)-start))
		start = len(s.Text)
	}
	end(f.appendURL(s.Text[:0], e))
	end(f.body(s.Text, e))
	for _, header := range f.headers {
		end(header.name.Append(s.Text, e))
		end(header.value.Append(s.Text, e))
	}
	if !e.Reserve(0) {
		return nil
	}
	return s.Text
}

// appendURL escapes what the event gives, so that it cannot change the server, the path or the query. Only
// a field that the template begins with is taken as part of a URL. dst must be empty.
func (f *requestForm) appendURL(dst []byte, e *event.Event) []byte {
	dst = f.url.AppendEscaped(dst, e, func(dst, text []byte) []byte {
		if len(dst) == 0 {
			return append(dst, text...)
		}
		return appendEscaped(dst, text)
	})
	for _, parameter := range f.query {
		separator := byte('?')
		if bytes.IndexByte(dst, '?') >= 0 {
			separator = '&'
		}
		dst = appendEscaped(append(dst, separator), parameter.name.Append(nil, e))
		dst = appendEscaped(append(dst, '='), parameter.value.Append(nil, e))
	}
	return dst
}

// appendEscaped leaves a colon as it is, for a host's port and for IPv6.
func appendEscaped(dst, text []byte) []byte {
	for _, c := range text {
		if c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || strings.IndexByte("-._~:", c) >= 0 {
			dst = append(dst, c)
		} else {
			dst = fmt.Appendf(dst, "%%%02X", c)
		}
	}
	return dst
}

// newRequest reads a question. Its errors do not repeat the URL, which may hold secrets.
func newRequest(ctx context.Context, c *config, question string) (*http.Request, error) {
	var parts []string
	for question != "" {
		end := len(question) - 4
		start := end - int(binary.LittleEndian.Uint32([]byte(question[end:])))
		parts = append(parts, question[start:end])
		question = question[:start]
	}
	slices.Reverse(parts)
	target, err := url.Parse(parts[0])
	if err != nil || target.Hostname() == "" || strings.Contains(parts[0], "%{") {
		return nil, errors.New("the URL is not valid with this event's fields filled in; a field may be missing")
	}
	if slices.Contains(strings.Split(target.Path, "/"), "..") {
		return nil, errors.New(`the URL's path has a ".."`)
	}
	request, err := http.NewRequestWithContext(ctx, c.Method, parts[0], strings.NewReader(parts[1]))
	if err != nil {
		return nil, errors.New("cannot build a request from the event")
	}
	request.Header.Set("User-Agent", "pipeline")
	if _, isText := c.Body.(string); c.BodyFormat == "json" || c.Body != nil && !isText {
		request.Header.Set("Content-Type", "application/json")
	} else if isText {
		request.Header.Set("Content-Type", "text/plain")
	}
	c.Auth.Sign(request)
	for header := range slices.Chunk(parts[2:], 2) {
		request.Header.Set(header[0], header[1])
	}
	request.Host = request.Header.Get("Host")
	return request, nil
}
