package filter

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

func xmlFilter(o *plugin.Options) plugin.Filter {
	o.Require("source")
	m := newMapping(o)
	m.field("field", "source", "")
	m.flags("force_array", "force_content", "suppress_empty", "remove_namespaces")
	if target := o.Field("target", ""); o.Bool("store_xml", true) {
		if target.IsZero() {
			o.Fail("target", "is required unless store_xml is false")
		}
		m.Set("target", "target", target.String())
	}
	queries := map[string]any{}
	for _, entry := range o.Hash("xpath") {
		for _, target := range entry.Value.Elements() {
			// An expression may be given several targets, and spaces after it make another key.
			key := entry.Key
			for queries[key] != nil {
				key += " "
			}
			queries[key] = o.ParseField("xpath", target.String()).String()
		}
	}
	m.Set("xpath", "xpath", queries)
	namespaces := map[string]any{}
	for _, entry := range o.Hash("namespaces") {
		namespaces[strings.TrimPrefix(entry.Key, "xmlns:")] = entry.Value.String()
	}
	m.Set("namespaces", "namespaces", namespaces)
	m.Set("strict", "parse_options", isStrictXML(o))
	return m.filter()
}

// isStrictXML reads parse_options, which replace the default of recovering from faults.
func isStrictXML(o *plugin.Options) bool {
	text := strings.ToUpper(strings.ReplaceAll(o.String("parse_options", "RECOVER"), "_", ""))
	options := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '|' || r == ' ' })
	for _, option := range options {
		if !slices.Contains([]string{"STRICT", "RECOVER", "NOERROR", "NOWARNING", "NONET", "PEDANTIC", "COMPACT", "HUGE"}, option) {
			o.Fail("parse_options", "%s is not supported: no DTD or entity is ever read, so give only strict or recover", option)
		}
	}
	return !slices.Contains(options, "RECOVER")
}
