package filter

import (
	"encoding/json"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
)

func dnsFilter(o *plugin.Options) plugin.Filter {
	m := newMapping(o)
	m.Set("resolve", "resolve", []string{})
	m.fields("resolve", "resolve")
	m.fields("reverse", "reverse")
	m.Set("action", "action", o.Enum("action", "append", "append", "replace"))
	m.Set("timeout", "timeout", o.Duration("timeout", time.Second, time.Second/2).String())
	m.Set("retries", "max_retries", int64(o.Int("max_retries", 2)))
	m.strings("tag_on_timeout", "tag_on_timeout")
	m.list("hosts_files", "hostsfile", func(path string) string {
		o.CheckExists("hostsfile", o.Abs(path))
		return o.Abs(path)
	})
	readNameservers(m)
	entries := 0
	for _, cache := range []struct {
		option, key string
		ttl         time.Duration
	}{{"hit_cache", "cache_ttl", time.Minute}, {"failed_cache", "failed_cache_ttl", 5 * time.Second}} {
		size := o.Int(cache.option+"_size", 5000)
		ttl := o.Duration(cache.option+"_ttl", time.Second, cache.ttl)
		if size <= 0 {
			ttl = 0
		}
		entries += max(size, 1)
		m.Set(cache.key, cache.option+"_ttl", ttl.String())
	}
	m.Set("cache_size", "hit_cache_size", int64(entries))
	return m.filter()
}

// readNameservers reads a list of addresses, or a hash of address, search and ndots.
func readNameservers(m *mapping) {
	if items := m.o.List("nameserver"); len(items) != 1 || items[0].Kind != syntax.Hash {
		m.strings("nameservers", "nameserver")
		return
	}
	keys := map[string]string{"address": "nameservers", "search": "search", "ndots": "ndots"}
	for _, entry := range m.o.Hash("nameserver") {
		var texts []string
		for _, item := range entry.Value.Elements() {
			texts = append(texts, item.String())
		}
		switch key := keys[entry.Key]; key {
		case "":
			m.o.FailAt(entry.Position, "nameserver", "%q is not one of address, search, ndots", entry.Key)
		case "ndots":
			m.Set(key, "nameserver", entry.Value.String())
		default:
			m.Set(key, "nameserver", texts)
		}
	}
	if m.Settings["nameservers"] == nil {
		m.o.Fail("nameserver", "needs an address")
	}
}

func httpFilter(o *plugin.Options) plugin.Filter {
	o.Require("url")
	if o.ECS() {
		o.Require("target_body")
	}
	m := newMapping(o)
	address := o.NativeTemplate("url", "")
	method := strings.ToUpper(o.String("verb", "GET"))
	m.Set("url", "url", address)
	m.Set("method", "verb", method)
	m.field("target", "target_body", "body")
	m.field("target_headers", "target_headers", o.ByECS("[@metadata][filter][http][response][headers]", "headers"))
	for _, option := range []string{"headers", "query"} {
		table := map[string]any{}
		for _, entry := range o.Hash(option) {
			table[m.template(option, entry.Key)] = m.templated(option, entry.Value, false)
		}
		m.Set(option, option, table)
	}
	if body, given := o.Value("body"); given {
		m.Set("body", "body", m.templated("body", body, body.Kind != syntax.Number))
	}
	m.Set("body_format", "body_format", o.Enum("body_format", "text", "text", "json"))
	m.strings("tag_on_failure", "tag_on_request_failure")
	m.strings("tag_on_json_failure", "tag_on_json_failure")
	m.Set("cache_ttl", "", "0s") // each event has its own request, on which the server may count
	readHTTPClient(m, method)
	o.ClientTLS(&m.Native, !strings.HasPrefix(address, "http:"))
	return m.filter()
}

// templated respells the templates in a value, at any depth. Numbers become text unless they are kept.
func (m *mapping) templated(option string, v syntax.Value, keepNumbers bool) any {
	switch {
	case v.Kind == syntax.Number && keepNumbers:
		return json.RawMessage(v.Text)
	case v.Kind == syntax.List:
		list := []any{}
		for _, item := range v.Items {
			list = append(list, m.templated(option, item, keepNumbers))
		}
		return list
	case v.Kind == syntax.Hash:
		table := map[string]any{}
		for _, entry := range v.Entries {
			table[m.template(option, entry.Key)] = m.templated(option, entry.Value, keepNumbers)
		}
		return table
	}
	return m.template(option, v.String())
}

func readHTTPClient(m *mapping, method string) {
	o := m.o
	m.Set("auth.user", "user", o.String("user", ""))
	m.Set("auth.password", "password", o.String("password", ""))
	m.Set("proxy", "proxy", proxyURL(o))
	m.flags("follow_redirects")
	seconds := func(option string, fallback time.Duration) time.Duration {
		if d := o.Duration(option, time.Second, fallback); d > 0 {
			return d
		}
		return time.Hour // in place of no limit
	}
	waits := seconds("connect_timeout", 10*time.Second) + seconds("socket_timeout", 10*time.Second)
	m.Set("timeout", "request_timeout", min(seconds("request_timeout", time.Minute), waits).String())
	retries := o.Int("automatic_retries", 1)
	if repeatable := o.Bool("retry_non_idempotent", false); repeatable || method != "POST" && method != "PATCH" {
		m.Set("retries", "automatic_retries", int64(retries))
	}
	m.Set("concurrency", "pool_max_per_route", int64(max(min(o.Int("pool_max", 1024), o.Int("pool_max_per_route", 8), 1024), 1)))
	o.Ignore("connections are kept open, and opened again when they break", "keepalive", "validate_after_inactivity")
	if o.Bool("cookies", false) {
		o.Refuse("send the cookie in headers", "cookies")
	}
}

// proxyURL reads a URL, or a hash that has one or its parts.
func proxyURL(o *plugin.Options) string {
	if v, _ := o.Value("proxy"); v.Kind != syntax.Hash {
		return o.String("proxy", "")
	}
	parts := map[string]string{"scheme": "http", "port": "80"}
	for _, entry := range o.Hash("proxy") {
		parts[entry.Key] = entry.Value.String()
	}
	proxy := &url.URL{Scheme: parts["scheme"], Host: net.JoinHostPort(parts["host"], parts["port"])}
	if given, err := url.Parse(parts["url"]); err == nil && given.Host != "" {
		proxy = given
	}
	if user := parts["user"]; user != "" {
		proxy.User = url.UserPassword(user, parts["password"])
	}
	return proxy.String()
}
