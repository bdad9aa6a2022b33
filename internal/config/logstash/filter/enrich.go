package filter

import (
	"strings"
	"time"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/mmdb"
)

const fixedCache = "the cache has a fixed size, which the memory plan holds"

func geoipFilter(o *plugin.Options) plugin.Filter {
	o.Require("source")
	o.Ignore(fixedCache, "cache_size", "lru_cache_size")
	m := newMapping(o)
	m.field("field", "source", "")
	m.field("target", "target", "")
	m.strings("fields", "fields")
	m.strings("tag_on_failure", "tag_on_failure")
	m.names()
	keys := o.Field("source", "").Path().Keys()
	sourceNamesTarget := len(keys) > 1 && keys[len(keys)-1] == "ip" // as [client][ip] does
	if o.ECS() && !o.Has("target") && !sourceNamesTarget {
		o.Note("target", "is not set, so the results go into [geoip], with ECS names: for Logstash 7's names, run with --ecs-compatibility disabled")
		m.Set("target", "target", "geoip")
	}
	edition := o.Enum("default_database_type", "City", "City", "ASN")
	database := o.File("database")
	if database == "" {
		var err error
		database, err = mmdb.Find(edition)
		if err != nil {
			o.Absent("", "%v", err)
		}
	}
	m.Set("database", "database", database)
	return m.filter()
}

func useragentFilter(o *plugin.Options) plugin.Filter {
	o.Require("source")
	o.Ignore(fixedCache, "lru_cache_size")
	m := newMapping(o)
	m.field("field", "source", "")
	m.field("target", "target", "")
	m.Set("regexes", "regexes", o.File("regexes"))
	m.names()
	if o.ECS() {
		o.Ignore("as in Logstash, it needs ecs_compatibility => disabled", "prefix")
	} else {
		// Logstash writes the prefix between brackets, so "[a]" or "a][" in it would nest.
		prefix := o.String("prefix", "")
		if strings.ContainsAny(prefix, "[]") {
			o.Fail("prefix", "cannot hold brackets: use target")
		}
		m.Set("prefix", "prefix", prefix)
	}
	return m.filter()
}

func cidrFilter(o *plugin.Options) plugin.Filter {
	m := newMapping(o)
	m.Set("addresses", "address", []string{})
	m.Set("networks", "network", []string{})
	m.templates("addresses", "address")
	m.field("field", "address_field", "")
	m.templates("networks", "network")
	m.Set("networks_file", "network_path", o.File("network_path"))
	m.Set("separator", "separator", o.String("separator", "\n"))
	m.Set("refresh_interval", "refresh_interval", max(o.Duration("refresh_interval", time.Second, 10*time.Minute), time.Second).String())
	if o.Has("address_field") && len(o.Strings("address")) > 0 {
		o.Fail("address_field", "cannot be used with address: remove one")
	}
	if o.Has("network_path") && len(o.Strings("network")) > 0 {
		o.Fail("network_path", "cannot be used with network: remove one")
	}
	return m.filter()
}

func syslogPriFilter(o *plugin.Options) plugin.Filter {
	m := newMapping(o)
	m.field("field", "syslog_pri_field_name", "")
	m.flags("use_labels")
	m.strings("facility_labels", "facility_labels")
	m.strings("severity_labels", "severity_labels")
	m.names()
	return m.filter()
}

func tldFilter(o *plugin.Options) plugin.Filter {
	m := newMapping(o)
	m.field("field", "source", "")
	m.field("target", "target", "")
	return m.filter()
}

func uuidFilter(o *plugin.Options) plugin.Filter {
	o.Require("target")
	m := newMapping(o)
	m.field("target", "target", "")
	m.flags("overwrite")
	return m.filter()
}
