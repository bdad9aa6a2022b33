package grok

import (
	"maps"
	"regexp"
	"strings"
	"sync"
)

// ecsStock is the library of a Logstash config in ECS mode, where fields are spelled [a][b].
var ecsStock = sync.OnceValue(func() definitions {
	l := logstashStock()
	nested := regexp.MustCompile(`(%\{\w+:|\(\?<)([@\w]+(?:\.\w+)+)`)
	for name, definition := range l {
		l[name] = nested.ReplaceAllStringFunc(definition, func(capture string) string {
			field := strings.IndexAny(capture, ":<") + 1
			return capture[:field] + "[" + strings.ReplaceAll(capture[field:], ".", "][") + "]"
		})
	}
	return l
})

// logstashStock returns the native patterns without the differences from Logstash's that TOML configs have
// come to rely on.
func logstashStock() definitions {
	l := maps.Clone(nativeStock())
	delete(l, "BOOL")
	delete(l, "MONGO_QUERY_CONTENT")
	spellings := strings.NewReplacer(":long}", ":int}", "(?P<", "(?<")
	for name, definition := range l {
		l[name] = spellings.Replace(definition)
	}
	l["CLOUDFRONT_EDGE_LOCATION"] = `[A-Z]{3}\d\d?(?:-[A-Z\d]{2})?`
	l["DAY"] = strings.ReplaceAll(l["DAY"], `\b`, "")
	l["HAPROXYTIME"] = l["TIME"]
	l["IPTABLES4_FRAG"] = `(?:(?<= )(?:CE|[DM]F))?`
	l["MONGO_QUERY"] += `(?= ntoreturn:)`
	l.amend([]amendment{
		{"BIND9_DNSTYPE", `|IN`, ``},
		{"BIND9_QUERYLOG", `bing.`, `bind.`},
		{"CISCO_ACTION", `denied by ACL|`, ``},
		{"CLOUDFRONT_ACCESS_LOG", `WORD:aws.cloudfront.x_edge_location`, `CLOUDFRONT_EDGE_LOCATION:aws.cloudfront.x_edge_location`},
		{"CISCO_ACTION", `denied|`, `denied|denied by ACL|`},
		{"EXIM_MESSAGE_ARRIVAL", `((?<exim.log.status>[a-z:]) )`, `(?<exim.log.status>[a-z:] )`},
		{"HAPROXYCAPTUREDREQUESTHEADERS", `-|`, ``},
		{"HAPROXYCAPTUREDRESPONSEHEADERS", `-|`, ``},
		{"HTTPD24_ERRORLOG", `\)?%{DATA`, `\)%{DATA`},
		{"RUUID", `\S`, `\h`},
		{"TZ", `[SED]`, `[SD]`},
		{"UNIXPATH", `\pL\pM\p{Nd}`, `[:alnum:]`},
		{"URN", `urn:`, `(?a)urn:`},
		{"WINPATH", `[[:alpha:]]`, `[A-Za-z]`},
	})
	return l
}
