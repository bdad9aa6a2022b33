package grok

import (
	"maps"
	"regexp"
	"strings"
	"sync"

	"github.com/elastic/go-grok/patterns"
)

// nativeStock is go-grok's library, brought close to that of Logstash in its ECS mode. Its fields are
// spelled a.b. The stock patterns of Logstash configs are derived from it.
var nativeStock = sync.OnceValue(func() definitions {
	names := strings.NewReplacer(
		"___", ".",
		":host.name}", ":host.hostname}",
		":process.command}", ":process.name}",
		":network.protocol.name}", ":network.protocol}",
		":db.mongodb.", ":mongodb.",
		":metadata.", ":@metadata.",
		"message.body.size:", "message.size:",
		"body.size:", "body.bytes:",
	)
	address := regexp.MustCompile(`(%\{IP(?:V4|V6)?:[\w.]+)\.address\}`)
	l := definitions{}
	for _, set := range []map[string]string{
		patterns.Default, patterns.AWS, patterns.Bind9, patterns.Bro, patterns.Exim, patterns.Firewalls,
		patterns.HAProxy, patterns.Httpd, patterns.Java, patterns.Junos, patterns.Maven, patterns.MCollective,
		patterns.MongoDB, patterns.PostgreSQL, patterns.Rails, patterns.Redis, patterns.Ruby, patterns.Squid,
		patterns.Syslog,
	} {
		for name, definition := range set {
			l[name] = address.ReplaceAllString(names.Replace(definition), "$1.ip}")
		}
	}
	maps.Copy(l, redefinitions())
	l.amend(amendments())
	l.addBacula()
	l.addNagios()
	l.addZeek()
	return l
})

// redefinitions are the patterns that go-grok lacks, or that match other text there. Most lost their
// lookaround to Go's regexp.
func redefinitions() definitions {
	const (
		octet = `(?:[01]?\d\d?|2[0-4]\d|25[0-5])`
		atom  = "[\\w!#$%&'*+/=?^`{|}~-]+"
	)
	quoted := func(quote string) string { return quote + `(?:[^\\` + quote + `]|\\.)*` + quote }
	return definitions{
		"BASE10NUM":      `(?<![\d.+-])[+-]?(?:\d+(?:\.\d+)?|\.\d+)(?!\d)`,
		"BASE16NUM":      `(?<!\h)[+-]?(?:0x)?\h+`,
		"BASE16FLOAT":    `\b(?<![\h.])[+-]?(?:0x)?(?:\h+(?:\.\h*)?|\.\h+)\b`,
		"QUOTEDSTRING":   `(?<!\\)(?:` + quoted(`"`) + `|` + quoted(`'`) + `|` + quoted("`") + `)`,
		"EMAILLOCALPART": atom + `(?:\.` + atom + `)*`,
		"URN":            `urn:[[:alnum:]][[:alnum:]-]{0,31}:(?:%\h\h|[\w!#$'()*+,./:;=?@-])+`,
		"IPV4":           `(?<!\d)(?:` + octet + `\.){3}` + octet + `(?!\d)`,
		"UNIXPATH":       `(?:/[\pL\pM\p{Nd}_!$%+,.:@~-]*)+`,
		"WINPATH":        `(?:[[:alpha:]]+:|\\)(?:\\[^*?\\]*)+`,
		"MONTH": `\b(?:[Jj]an(?:uary?)?|[Ff]eb(?:ruary?)?|[Mm][aä]?r(?:ch|z)?|[Aa]pr(?:il)?|[Mm]a[iy]?|[Jj]un[ei]?|` +
			`[Jj]ul[iy]?|[Aa]ug(?:ust)?|[Ss]ep(?:tember)?|[Oo][ck]?t(?:ober)?|[Nn]ov(?:ember)?|[Dd]e[cz](?:ember)?)\b`,
		"MONTHNUM":       `0?[1-9]|1[0-2]`,
		"MONTHNUM2":      `0[1-9]|1[0-2]`,
		"SECOND":         `(?:[0-5]?\d|60)(?:[,.:]\d+)?`,
		"TIME":           `%{HOUR}:%{MINUTE}:%{SECOND}(?!\d)`,
		"SYSLOGPROG":     `%{PROG:process.name}(?:\[%{POSINT:process.pid:int}\])?`,
		"SYSLOGFACILITY": `<%{NONNEGINT:log.syslog.facility.code:int}.%{NONNEGINT:log.syslog.priority:int}>`,
		"LOGLEVEL":       levels("alert", "trace", "debug", "notice", "info?(?:rmation)?", "warn?(?:ing)?", "err?(?:or)?", "crit?(?:ical)?", "fatal", "severe", "emerg(?:ency)?"),
		"MONGO_QUERY":    `\{ .* \}`,
		"CISCOFW106023": `%{CISCO_ACTION:cisco.asa.outcome}(?: protocol)? %{WORD:cisco.asa.network.transport}` +
			` src %{CISCO_SRC_HOST_PORT_USER} dst %{CISCO_DST_HOST_PORT_USER}` +
			`(?: \(type %{INT:cisco.asa.icmp_type:int}, code %{INT:cisco.asa.icmp_code:int}\))?` +
			` by access-group "?%{DATA:cisco.asa.rule_name}"?` +
			` \[%{DATA:@metadata.cisco.asa.hashcode1}, %{DATA:@metadata.cisco.asa.hashcode2}\]`,
	}
}

// levels matches each word in lower case, capitalised, or in upper case.
func levels(words ...string) string {
	var forms []string
	for _, word := range words {
		forms = append(forms, word, strings.ToUpper(word[:1])+word[1:], strings.ToUpper(word))
	}
	return strings.Join(forms, "|")
}

type amendment struct{ name, old, new string }

// amend replaces the first occurrence of each old text, which the tests of this package show is there.
func (l definitions) amend(amendments []amendment) {
	for _, a := range amendments {
		before, after, found := strings.Cut(l[a.name], a.old)
		if !found {
			panic("the stock pattern " + a.name + " lacks " + a.old)
		}
		l[a.name] = before + a.new + after
	}
}

// amendments are smaller differences.
func amendments() []amendment {
	return []amendment{
		{"URIPATH", `]+)+`, `]*)+`},
		{"URI", `%{URIHOST}`, `%{URIHOST}?`},
		{"DATESTAMP_EVENTLOG", `%{MONTHNUM}`, `%{MONTHNUM2}`},
		{"SYSLOGPAMSESSION", `(%{GREEDYDATA:message})`, `(?<message>`},
		{"SYSLOGPAMSESSION", `(?: by %{GREEDYDATA})?`, `.*)`},
		{"EXIM_REMOTE_HOST", `\(%{NOTSPACE:source.host.name}\)`, `%{NOTSPACE:source.address}`},
		{"CLOUDFRONT_ACCESS_LOG", `source.address`, `source.ip`},
		{"HAPROXYHTTPBASE", `source.ip`, `source.address`},
		{"HAPROXYTCP", `source.ip`, `source.address`},
		{"IPTABLES", `A-Fa-f0-9{2}:A-Fa-f0-9{2}`, `\h\h:\h\h`},
		{"CISCOFW733100", `\\s*%{DATA:[cisco`, `\[\s*%{DATA:cisco`},
		{"CISCOFW302013_302014_302015_302016", `user.name?}`, `user.name}`},
		{"CISCOFW602303_602304", `SPI=`, `SPI=\s?`},
		{"CISCOFW602303_602304", `user=`, `user=\s?`},
		{"MONGO_SLOWQUERY", `\{ %{MONGO_QUERY_CONTENT:mongodb.query.original} \}`, `%{MONGO_QUERY:mongodb.query.original}`},
	}
}
