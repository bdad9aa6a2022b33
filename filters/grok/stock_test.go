package grok

import (
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestStockPatternsGiveTheFieldsOfLogstash8(t *testing.T) {
	var cases []filtertest.Case
	for _, c := range [][3]string{
		{
			"COMBINEDAPACHELOG", `127.0.0.1 - frank [10/Oct/2000:13:55:36 -0700] "GET /a.gif?b HTTP/1.0" 200 2326 "http://x/" "Mozilla/4.08 [en]"`,
			`{"source":{"address":"127.0.0.1"},"user":{"name":"frank"},"timestamp":"10/Oct/2000:13:55:36 -0700",` +
				`"http":{"request":{"method":"GET","referrer":"http://x/"},"version":"1.0","response":{"status_code":200,"body":{"bytes":2326}}},` +
				`"url":{"original":"/a.gif?b"},"user_agent":{"original":"Mozilla/4.08 [en]"}}`,
		},
		{
			"COMBINEDAPACHELOG", `2001:db8::1 - - [10/Oct/2000:13:55:36 +0000] "\x16\x03" 400 - "-" "-"`,
			`{"source":{"address":"2001:db8::1"},"timestamp":"10/Oct/2000:13:55:36 +0000","http":{"response":{"status_code":400}}}`,
		},
		{
			"SYSLOGBASE", `Mar  7 04:02:16 web-1 sshd[812]:`,
			`{"timestamp":"Mar  7 04:02:16","host":{"hostname":"web-1"},"process":{"name":"sshd","pid":812}}`,
		},
		{
			"CISCOFW106023", `Deny tcp src out:192.0.2.1/80 dst in:db/22 by access-group "acl" [0x0, 0x0]`,
			`{"cisco":{"asa":{"outcome":"Deny","network":{"transport":"tcp"},"rule_name":"acl"}},` +
				`"observer":{"ingress":{"interface":{"name":"out"}},"egress":{"interface":{"name":"in"}}},` +
				`"source":{"ip":"192.0.2.1","port":80},"destination":{"address":"db","port":22}}`,
		},
		{
			"CISCOFW602303_602304", `IPSEC: An inbound VPN SA (SPI= 0x1F) between 192.0.2.1 and 192.0.2.2 (user= ann) has been deleted.`,
			`{"cisco":{"asa":{"network":{"type":"IPSEC","direction":"inbound"},"ipsec":{"tunnel_type":"VPN","spi":"0x1F"},"outcome":"deleted"}},` +
				`"source":{"ip":"192.0.2.1","user":{"name":"ann"}},"destination":{"ip":"192.0.2.2"}}`,
		},
		{"IPV4:ip", `1234.1.1.1 10.0.0.256 10.0.0.25`, `{"ip":"10.0.0.25"}`},
		{"QS:q", `say "a \"b\"" c`, `{"q":"\"a \\\"b\\\"\""}`},
		{"URIPATHPARAM:p", `GET /?a=1`, `{"p":"/?a=1"}`},
	} {
		cases = append(cases, filtertest.Case{Name: c[0], Settings: "remove = 'message'\nmatch = '%{" + c[0] + "}'", In: c[1], Want: c[2]})
	}
	filtertest.Check(t, Spec(), cases)
}
