package grok

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// legacyStock is the library of a Logstash config with ecs_compatibility disabled.
var legacyStock = sync.OnceValue(func() definitions {
	l := logstashStock()
	ecsOnly := regexp.MustCompile(`^(?:ZEEK_\w+|BRO_(?:BOOL|DATA)|BIND9_[DCQ]\w+|ELB_(?:URIHOST|URIPATHQUERY|V1_HTTP_LOG)|CLOUDFRONT_EDGE_LOCATION|` +
		`CATALINA\d_\w+|TOMCAT(?:\d|LEGACY)_\w+|URIQUERY|EXIM_QUOTED_CONTENT|HAPROXY(?:URI|HTTPREQUESTLINE)|RT_FLOW_TAG|` +
		`SQUID3_STATUS|CISCO_(?:HITCOUNT|SRC|DST)_\w+|IPTABLES\w*|SFW2_LOG_PREFIX|BACULA_LOG)$`)
	bare := regexp.MustCompile(`%\{\w+\}`)
	var inline func(definition string) string
	inline = func(definition string) string {
		return bare.ReplaceAllStringFunc(definition, func(reference string) string {
			if name := reference[2 : len(reference)-1]; ecsOnly.MatchString(name) {
				return "(?:" + inline(l[name]) + ")"
			}
			return reference
		})
	}
	legacy := definitions{}
	for name, definition := range l {
		if !ecsOnly.MatchString(name) {
			legacy[name] = inline(definition)
		}
	}
	// An ECS pattern leaves a field out where the log has a placeholder, such as "-". A legacy one captures it.
	placeholder := regexp.MustCompile(`\(\?:(?:-1?|<NOSRV>|\\\(empty\\\)|\(\?:None\)|\(\?:000\))\|(?:(%\{\w+:[^}]*\})|\(\?:(%\{\w+:[^}]*\})\))\)`)
	capture := regexp.MustCompile(`%\{(\w+):[^}]*\}|\(\?<[\w.]+>`)
	for _, r := range slices.Concat(legacyBasics(), legacyServers(), legacyBacula(), legacyFirewalls(), legacyNagios()) {
		definition := legacy[r.name]
		if r.from != "" {
			definition = inline(l[r.from])
		}
		definition = placeholder.ReplaceAllString(definition, "$1$2")
		legacy[r.name] = capture.ReplaceAllString(definition, "«$1»")
		for edit := range slices.Chunk(r.edits, 2) {
			legacy.edit(r.name, edit[0], edit[1])
		}
		legacy[r.name] = r.fill(legacy[r.name])
	}
	return legacy
})

// renaming derives a legacy pattern from an ECS one. That is first reduced to an outline, in which «INT»
// stands for a capture of INT, and «» for the opening of a named group. Then the outline is edited, and
// its captures get their legacy fields.
type renaming struct {
	name string
	// from is the pattern to start from, if it is not the one of the same name.
	from string
	// fields has a word for each capture: a field, or _ for none. A NAME: before it matches another pattern,
	// a :type after it converts, and -| before or |- after all that allows a dash in its place.
	fields string
	// edits are pairs of a part of the outline and its replacement. The part may have … for any text.
	edits []string
}

func rename(name, fields string, edits ...string) renaming {
	return renaming{name: name, fields: fields, edits: edits}
}

func (r renaming) of(from string) renaming {
	r.from = from
	return r
}

// edit is [definitions.amend] for an old text that may have an ellipsis. That takes as little as it can,
// or at the end all that is left.
func (l definitions) edit(name, old, new string) {
	if first, last, elided := strings.Cut(old, "…"); elided {
		_, between, _ := strings.Cut(l[name], first)
		if last != "" {
			between, _, _ = strings.Cut(between, last)
		}
		old = first + between + last
	}
	l.amend([]amendment{{name, old, new}})
}

func (r renaming) fill(outline string) string {
	fields := strings.Fields(r.fields)
	if len(fields) != strings.Count(outline, "«") {
		panic("the legacy fields of " + r.name + " do not fit " + outline)
	}
	var filled strings.Builder
	for _, field := range fields {
		before, rest, _ := strings.Cut(outline, "«")
		pattern, rest, _ := strings.Cut(rest, "»")
		filled.WriteString(before + legacyCapture(pattern, field))
		outline = rest
	}
	return filled.String() + outline
}

func legacyCapture(pattern, field string) string {
	if rest, found := strings.CutPrefix(field, "-|"); found {
		return "(?:-|" + legacyCapture(pattern, rest) + ")"
	}
	if rest, found := strings.CutSuffix(field, "|-"); found {
		return "(?:" + legacyCapture(pattern, rest) + "|-)"
	}
	if other, rest, found := strings.Cut(field, ":"); found && other == strings.ToUpper(other) {
		pattern, field = other, rest
	}
	switch {
	case pattern == "" && field == "_":
		return "(?:"
	case pattern == "":
		return "(?<" + field + ">"
	case field == "_":
		return "%{" + pattern + "}"
	}
	return "%{" + pattern + ":" + field + "}"
}

// greedy makes each of the fields a capture of GREEDYDATA.
func greedy(fields string) string { return strings.ReplaceAll(" "+fields, " ", " GREEDYDATA:") + " " }
