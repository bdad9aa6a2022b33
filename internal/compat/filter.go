package compat

// Logstash is embedded in the settings of a filter that has a quirk to keep for Logstash configs, such
// as writing a null where a TOML config leaves the event alone.
type Logstash struct{ follows bool }

// FollowLogstash is called by the Logstash front end, before the filter is built.
func (l *Logstash) FollowLogstash() { l.follows = true }

// FollowsLogstash reports whether the filter comes from a Logstash config.
func (l *Logstash) FollowsLogstash() bool { return l.follows }
