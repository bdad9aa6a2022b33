package filter

import (
	"strings"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

func cloneFilter(o *plugin.Options) plugin.Filter {
	o.Require("clones")
	m := newMapping(o)
	m.strings("clones", "clones")
	m.Set("target", "clones", o.ByECS("", "type"))
	return m.filter()
}

func pruneFilter(o *plugin.Options) plugin.Filter {
	m := newMapping(o)
	m.flags("interpolate")
	respell := func(option, text string) string {
		if o.Bool("interpolate", false) {
			return m.template(option, text)
		}
		return text
	}
	m.Set("remove_names", "blacklist_names", []string{`%\{[^}]+\}`}) // what an unfilled template leaves
	for _, list := range [][2]string{{"keep", "whitelist"}, {"remove", "blacklist"}} {
		names, values := list[1]+"_names", list[1]+"_values"
		m.list(list[0]+"_names", names, func(text string) string { return respell(names, text) })
		table := map[string]any{}
		for _, entry := range o.Hash(values) {
			table[respell(values, entry.Key)] = respell(values, entry.Value.String())
		}
		m.Set(list[0]+"_values", values, table)
	}
	return m.filter()
}

func truncateFilter(o *plugin.Options) plugin.Filter {
	o.Require("length_bytes")
	m := newMapping(o)
	m.Set("length", "length_bytes", int64(o.Int("length_bytes", 0)))
	fields := []string{}
	for _, text := range o.Strings("fields") {
		if strings.Contains(text, "%{") {
			o.Note("fields", "%s is ignored: as in Logstash, it is not filled in", text)
		} else {
			fields = append(fields, o.ParseField("fields", text).String())
		}
	}
	if o.Has("fields") {
		m.Set("fields", "fields", fields)
	}
	return m.filter()
}

func deDotFilter(o *plugin.Options) plugin.Filter {
	m := newMapping(o)
	m.fields("fields", "fields")
	m.flags("nested", "recursive")
	m.strings("tag_on_failure", "tag_on_failure")
	separator := o.String("separator", "_")
	if separator == "][" { // which is how Logstash itself nests
		m.Set("nested", "separator", true)
	}
	m.Settings["separator"] = separator
	return m.filter()
}

func urldecodeFilter(o *plugin.Options) plugin.Filter {
	m := newMapping(o)
	m.field("field", "field", "")
	m.flags("all_fields")
	m.Set("charset", "charset", o.String("charset", ""))
	m.strings("tag_on_failure", "tag_on_failure")
	return m.filter()
}

func jsonEncodeFilter(o *plugin.Options) plugin.Filter {
	o.Require("source")
	m := newMapping(o)
	m.field("field", "source", "")
	m.field("target", "target", "")
	return m.filter()
}

func logfmtFilter(o *plugin.Options) plugin.Filter {
	o.Require("source")
	m := newMapping(o)
	m.field("field", "source", "")
	m.field("target", "target", "logfmt")
	m.Set("nested", "", true)
	m.Set("tag_on_failure", "", []string{})
	if o.Bool("remove_source", false) {
		plugin.Adjust(&m.Native, func(s interface{ ClearField() }) { s.ClearField() })
	}
	return m.filter()
}
