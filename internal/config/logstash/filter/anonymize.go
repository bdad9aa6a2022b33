package filter

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
)

// anonymizeFilter is a fingerprint that takes the place of each field. As in Logstash it never counts as a
// success, so add_tag and the like do nothing.
func anonymizeFilter(o *plugin.Options) plugin.Filter {
	o.Require("fields", "key")
	algorithm := o.Enum("algorithm", "SHA1", "SHA1", "SHA256", "SHA384", "SHA512", "MD5", "MURMUR3", "IPV4_NETWORK")
	f := &fingerprinter{sources: o.Fields("fields"), method: digestMethod(o, algorithm, false)}
	return eachEvent(func(e *event.Event, s *edit.Scratch) bool {
		for _, source := range f.sources {
			if v := source.Get(e); v.Kind() > event.Null && !source.Set(e, s.Mapped(e, v, f.hash)) {
				fail(e, func() string { return "the algorithm " + algorithm + " cannot be applied to " + source.String() }, "_anonymizefailure")
			}
		}
		return false
	})
}
