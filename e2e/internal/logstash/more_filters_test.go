package logstash

import (
	"testing"

	"github.com/pipeline/pipeline/internal/mmdb/mmdbtest"
)

func TestLookupFilters(t *testing.T) {
	t.Setenv("PIPELINE_GEOIP_DIR", mmdbtest.Dir(t))
	const legacy = "ecs_compatibility => disabled"
	check(t, []example{
		{
			`geoip { source => "a" fields => ["IP", "country_code3", "latitude"] ` + legacy + ` }`, `{"a":"2001:218::1"}`,
			`{"a":"2001:218::1","geoip":{"ip":"2001:218:0:0:0:0:0:1","country_code3":"JP","latitude":36.0}}`,
		},
		{
			`geoip { source => "[c][ip]" default_database_type => "ASN" add_tag => "ok" }`, `{"c":{"ip":"1.128.0.9"}}`,
			`{"c":{"ip":"1.128.0.9","as":{"number":1221,"organization":{"name":"Telstra Pty Ltd"}}},"tags":["ok"]}`,
		},
		{`geoip { source => "a" tag_on_failure => [] ` + legacy + ` }`, `{"a":"a name"}`, `{"a":"a name","geoip":{}}`},
		{`geoip { source => "a" fields => ["country_code2"] }`, `{"a":"2001:218::1"}`, `{"a":"2001:218::1","geoip":{"geo":{"country_iso_code":"JP"}}}`},
		{
			`useragent { source => "a.b" target => "a.b" ` + legacy + ` }`, `{"a.b":"zzz"}`,
			`{"a.b":{"name":"Other","device":"Other","os":"Other","os_name":"Other","os_full":"Other"}}`,
		},
		{`cidr { address_field => "a" network => ["office", "10.0.0.0/8"] add_tag => "ok" }`, `{"a":["x","10.0.0.1"]}`, `{"a":["x","10.0.0.1"],"tags":["ok"]}`},
		{
			`syslog_pri { facility_labels => ["k"] severity_labels => ["a", "b"] ` + legacy + ` }`, `{"syslog_pri":"1x"}`,
			`{"syslog_pri":"1x","syslog_facility_code":0,"syslog_facility":"k","syslog_severity_code":1,"syslog_severity":"b"}`,
		},
	})
}

func TestReshapingFilters(t *testing.T) {
	check(t, []example{
		{
			`logfmt { source => "message" }`, `{"message":"level=info a.b=1 r=1e-3 took=2ms host= verbose msg=\"x \\\"y\\\" \\n\" stacktrace=[p][q]"}`,
			`{"logfmt":{"level":"info","a":{"b":1},"r":0.001,"took":"2ms","msg":"x \"y\" \\n","stacktrace":"[\"p\", \"q\"]"}}`,
		},
		{`logfmt { source => "a" target => "t" remove_source => true }`, `{"a":"level=x","t":{"old":1}}`, `{"a":null,"t":{"level":"x"}}`},
		{`logfmt { source => "a" add_tag => "ok" }`, `{"a":"lvl=x"}`, `{"a":"lvl=x"}`},
		{`urldecode { field => "a" } json_encode { source => "b" }`, `{}`, `{"a":null,"b":"null"}`},
		{`urldecode { all_fields => true charset => "ISO-8859-1" }`, `{"a":"%E9"}`, `{"a":"é"}`},
		{`de_dot { separator => "" recursive => true }`, `{"a.b":{"c.d":1}}`, `{"ab":{"cd":1}}`},
		{`prune { interpolate => true blacklist_values => ["a.b", "^%{c.d}$"] }`, `{"a.b":"x","c.d":"x"}`, `{"c.d":"x"}`},
		{`prune { blacklist_names => [] }`, `{"%{a}":1}`, `{"%{a}":1}`},
		{`uuid { target => "a" add_tag => "ok" }`, `{"a":1}`, `{"a":1,"tags":["ok"]}`},
		{`xml { source => "message" store_xml => false xpath => ["//a/text()", "p", "//a/text()", "q"] }`, `{"message":"<r><a>&lt;</a><b>"}`, `{"p":["&lt;"],"q":["&lt;"]}`},
		{`xml { source => "message" store_xml => false parse_options => "strict" }`, `{"message":"<r>"}`, `{"tags":["_xmlparsefailure"]}`},
		{`xml { source => "a" target => "x" }`, `{"a":["<r/>","<r/>"]}`, `{"a":["<r/>","<r/>"],"tags":["_xmlparsefailure"]}`},
		{
			`anonymize { fields => ["a", "b", "c"] key => "key" algorithm => "MD5" add_tag => "never" }`,
			`{"a":"The quick brown fox jumps over the lazy dog","b":["The quick brown fox jumps over the lazy dog"]}`,
			`{"a":"80070713463e7749b90c2dc24911e275","b":["80070713463e7749b90c2dc24911e275"]}`,
		},
		{`anonymize { fields => "a" key => 24 algorithm => "IPV4_NETWORK" }`, `{"a":"192.0.2.77"}`, `{"a":"192.0.2.0"}`},
		{
			`throttle { key => "k" period => "%{p}" after_count => 1 add_tag => "over" } if "over" not in [tags] { drop {} }`,
			`{"@timestamp":"2024-01-01T00:00:00Z","p":300}` + "\n" + `{"@timestamp":"2024-01-01T00:04:00Z","p":300}`, `{"p":300,"tags":["over"]}`,
		},
	})
}
