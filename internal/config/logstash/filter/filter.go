// Package filter has Logstash's filter plugins.
package filter

import "github.com/pipeline/pipeline/internal/config/logstash/plugin"

// Table returns the plugins.
func Table() plugin.Table[plugin.Filter] {
	const lookup = "export the data to a file for the translate filter, or serve it to the http filter"
	return plugin.Table[plugin.Filter]{
		Plugins: map[string]func(*plugin.Options) plugin.Filter{
			"aggregate":   aggregateFilter,
			"anonymize":   anonymizeFilter,
			"cidr":        cidrFilter,
			"clone":       cloneFilter,
			"csv":         csvFilter,
			"date":        dateFilter,
			"de_dot":      deDotFilter,
			"dissect":     dissectFilter,
			"dns":         dnsFilter,
			"drop":        dropFilter,
			"fingerprint": fingerprintFilter,
			"geoip":       geoipFilter,
			"grok":        grokFilter,
			"http":        httpFilter,
			"json":        jsonFilter,
			"json_encode": jsonEncodeFilter,
			"kv":          kvFilter,
			"logfmt":      logfmtFilter,
			"mutate":      mutateFilter,
			"prune":       pruneFilter,
			"ruby":        rubyFilter,
			"sleep":       sleepFilter,
			"split":       splitFilter,
			"syslog_pri":  syslogPriFilter,
			"throttle":    throttleFilter,
			"tld":         tldFilter,
			"translate":   translateFilter,
			"truncate":    truncateFilter,
			"urldecode":   urldecodeFilter,
			"useragent":   useragentFilter,
			"uuid":        uuidFilter,
			"xml":         xmlFilter,
		},
		Instead: map[string]string{
			"alter":          "use mutate within an if",
			"elapsed":        "use the aggregate filter",
			"elasticsearch":  lookup,
			"environment":    `write "${VAR}" in add_field`,
			"jdbc_static":    lookup,
			"jdbc_streaming": lookup,
			"memcached":      lookup,
			"metrics":        "give a filter an id, and read its event count from /metrics",
			"multiline":      "use the multiline codec on the input",
		},
	}
}

// IsUnsupportedLookup reports whether a filter asks a server that nothing here can talk to.
func IsUnsupportedLookup(name string) bool {
	return name == "elasticsearch" || name == "memcached" || name == "jdbc_static" || name == "jdbc_streaming"
}
