package output

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/compat"
)

// What is installed where a config names nothing of its own. The mappings give the fields that dashboards
// rely on the types that Logstash's templates do, by rule and not by a list of every field.
const (
	defaultPolicy = `{"policy":{"phases":{"hot":{"actions":{"rollover":{"max_size":"50gb","max_age":"30d"}}}}}}`

	legacyMappings = `{
		"dynamic_templates": [
			{"message": {"path_match": "message", "match_mapping_type": "string", "mapping": {"type": "text", "norms": false}}},
			{"text": {"match_mapping_type": "string",
				"mapping": {"type": "text", "norms": false, "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}}}
		],
		"properties": {
			"@timestamp": {"type": "date"},
			"@version": {"type": "keyword"},
			"geoip": {"properties": {"ip": {"type": "ip"}, "location": {"type": "geo_point"}}}
		}
	}`

	ecsMappings = `{
		"date_detection": false,
		"dynamic_templates": [
			{"places": {"path_match": "*.geo.location", "mapping": {"type": "geo_point"}}},
			{"addresses": {"path_match": "*.ip", "match_mapping_type": "string", "mapping": {"type": "ip", "ignore_malformed": true}}},
			{"words": {"match_mapping_type": "string", "mapping": {"type": "keyword", "ignore_above": 1024}}}
		],
		"properties": {
			"@timestamp": {"type": "date"},
			"message": {"type": "text", "norms": false},
			"event": {"properties": {
				"created": {"type": "date"}, "ingested": {"type": "date"}, "start": {"type": "date"}, "end": {"type": "date"},
				"original": {"type": "keyword", "index": false, "doc_values": false}
			}}
		}
	}`
)

// readDestination reads the data stream, or else the index, the rollover alias and the template.
func (s *search) readDestination() {
	prefix := s.ByECS("ecs-logstash", "logstash")
	dated := prefix + "-%{+yyyy.MM.dd}"
	index := s.NativeTemplate("index", dated)
	isElastic := s.Name == "elasticsearch"
	if isElastic {
		s.bulk.Lifecycle = s.readLifecycle(prefix, index == dated)
	}
	if isElastic && s.readDataStream() {
		s.bulk.Lifecycle = nil
		s.readTemplate(prefix, false)
		return
	}
	s.native.Set("index", "index", index)
	s.bulk.AnyIndex = true
	if err := compat.CheckIndex(index); err != nil {
		s.Note("index", "%v, so this output's events will become dead letters", err)
	}
	// The default template is of no use to an index of another name.
	s.readTemplate(prefix, s.bulk.Lifecycle != nil || strings.HasPrefix(index, prefix+"-"))
}

// readDataStream reports whether events go to a data stream. In ECS mode they do, unless an option is set
// that only an index has.
func (s *search) readDataStream() bool {
	stream := &compat.DataStream{
		Parts: [...]string{
			s.Enum("data_stream_type", "logs", "logs", "metrics", "synthetics", "traces"),
			s.String("data_stream_dataset", "generic"),
			s.String("data_stream_namespace", "default"),
		},
		Routed: s.Bool("data_stream_auto_routing", true),
		Synced: s.Bool("data_stream_sync_fields", true),
	}
	forIndices := []string{
		"index", "document_id", "document_type", "doc_as_upsert", "upsert", "script", "retry_on_conflict", "version", "version_type",
		"template", "template_name", "template_overwrite", "template_api", "ilm_enabled", "ilm_pattern", "ilm_policy", "ilm_rollover_alias",
	}
	creates := s.String("action", "create") == "create"
	eligible := s.ECS() && creates && !s.Bool("manage_template", false) && !slices.ContainsFunc(forIndices, s.Has)
	mode := s.Enum("data_stream", "auto", "auto", "true", "false")
	if mode == "false" || mode == "auto" && !eligible {
		for _, name := range []string{"data_stream_type", "data_stream_dataset", "data_stream_namespace"} {
			if s.Has(name) {
				s.Fail(name, "has no effect, since events go to an index: set data_stream => true, or remove it")
			}
		}
		return false
	}
	if s.Has("index") {
		s.Fail("index", "cannot be used with data_stream => true: name the stream with data_stream_dataset and data_stream_namespace")
	}
	if !creates {
		s.Fail("action", `must be "create" for a data stream`)
	}
	name := strings.Join(stream.Parts[:], "-")
	if strings.Contains(name, "%{") {
		s.Fail("", "a data stream's name cannot hold %%{field}: set [data_stream][dataset] or [data_stream][namespace] in a filter")
	}
	s.native.Set("data_stream", "data_stream_dataset", name)
	s.bulk.DataStream = stream
	return true
}

// readLifecycle returns nil unless the index is left to its default or an alias is named.
func (s *search) readLifecycle(defaultAlias string, defaultIndex bool) *compat.Lifecycle {
	const usualPolicy = "logstash-policy"
	mode := s.Enum("ilm_enabled", "auto", "auto", "true", "false")
	l := &compat.Lifecycle{
		Alias:         s.String("ilm_rollover_alias", defaultAlias),
		Pattern:       s.String("ilm_pattern", "{now/d}-000001"),
		Policy:        s.String("ilm_policy", usualPolicy),
		Required:      mode == "true",
		NamesTemplate: !s.Has("template_name"),
	}
	if mode == "false" || !defaultIndex && l.Alias == defaultAlias {
		return nil
	}
	if strings.Contains(l.Alias, "%{") {
		s.Fail("ilm_rollover_alias", "cannot hold %%{field}: use an output for each alias, within an if")
	}
	if l.Policy == usualPolicy {
		l.DefaultPolicy = defaultPolicy
	}
	return l
}

func (s *search) readTemplate(prefix string, needsDefault bool) {
	api := s.Enum("template_api", "auto", "auto", "legacy", "composable")
	if s.Name == "opensearch" && !s.Bool("legacy_template", true) {
		api = "composable"
	}
	name := s.String("template_name", prefix)
	overwrite := s.Bool("template_overwrite", false)
	hasFile := s.String("template", "") != ""
	if api != "auto" {
		s.bulk.Template.API = api
	}
	switch {
	case !s.Bool("manage_template", true):
	case hasFile:
		s.native.Set("template.file", "template", s.File("template"))
		s.native.Set("template.name", "template_name", name)
		s.native.Set("template.overwrite", "template_overwrite", overwrite)
	case needsDefault:
		s.bulk.Template.Name = name
		s.bulk.Template.Pattern = prefix + "-*"
		s.bulk.Template.Mappings = s.ByECS(ecsMappings, legacyMappings)
		s.bulk.Template.Overwrite = overwrite
	}
}
