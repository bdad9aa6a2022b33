package toml

// otherKeys gives, for the name of an option in Logstash or another log shipper, the keys that may do
// its job here. The first that the table has is offered.
var otherKeys = map[string][]string{
	// Any component
	"id":         {"name"},
	"if":         {"when"},
	"condition":  {"when"},
	"inputs":     {"input"},
	"sources":    {"input"},
	"transforms": {"filter"},
	"sinks":      {"output"},
	"workers":    {"max_in_flight"},

	// Filters
	"add_field":                 {"add_fields"},
	"add_tag":                   {"add_tags"},
	"remove_field":              {"remove"},
	"remove_fields":             {"remove"},
	"remove_tag":                {"remove_tags"},
	"replace":                   {"set"},
	"source":                    {"field", "fields"},
	"destination":               {"target"},
	"match":                     {"formats"},
	"pattern":                   {"match"},
	"regex":                     {"match"},
	"mapping":                   {"match"},
	"convert_datatype":          {"convert"},
	"pattern_definitions":       {"patterns"},
	"patterns_dir":              {"pattern_files"},
	"dictionary_path":           {"dictionary_file"},
	"iterate_on":                {"iterate"},
	"concatenate_sources":       {"concatenate"},
	"concatenate_all_fields":    {"all_fields"},
	"default_database_type":     {"database_type"},
	"network":                   {"networks"},
	"network_path":              {"networks_file"},
	"nameserver":                {"nameservers"},
	"hostsfile":                 {"hosts_files"},
	"hit_cache_size":            {"cache_size"},
	"hit_cache_ttl":             {"cache_ttl"},
	"max_retries":               {"retries"},
	"whitelist_names":           {"keep_names"},
	"whitelist_values":          {"keep_values"},
	"blacklist_names":           {"remove_names"},
	"blacklist_values":          {"remove_values"},
	"length_bytes":              {"length"},
	"syslog_pri_field_name":     {"field"},
	"aggregate_maps_path":       {"maps_path"},
	"verb":                      {"method"},
	"target_body":               {"target"},
	"autodetect_column_names":   {"columns"},
	"ecs_compatibility":         {"names"},
	"tag_on_json_parse_failure": {"tag_on_json_failure"},

	// Inputs and outputs
	"port":                      {"listen", "address", "url", "urls"},
	"host":                      {"listen", "address", "url", "urls"},
	"hosts":                     {"urls", "brokers", "url", "address"},
	"address":                   {"listen", "addresses"},
	"path":                      {"paths"},
	"start_position":            {"start"},
	"auto_offset_reset":         {"start"},
	"bootstrap_servers":         {"brokers"},
	"group_id":                  {"group"},
	"topic_id":                  {"topic"},
	"message_key":               {"key"},
	"compression_type":          {"compression"},
	"http_compression":          {"compression"},
	"gzip":                      {"compression"},
	"document_id":               {"id"},
	"doc_as_upsert":             {"upsert"},
	"http_method":               {"method"},
	"request_timeout":           {"timeout"},
	"client_inactivity_timeout": {"idle_timeout"},
	"max_content_length":        {"max_body_size"},
	"receive_buffer_bytes":      {"receive_buffer"},
	"batch_size":                {"batch.max_events"},
	"flush_size":                {"batch.max_events"},
	"flush_interval":            {"batch.linger"},
	"endpoint":                  {"url", "urls"},
	"uri":                       {"url", "urls"},
	"size_file":                 {"max_size"},
	"time_file":                 {"max_age"},
	"canned_acl":                {"acl"},
	"message":                   {"lines"},
	"user":                      {"auth.user", "sasl.user"},
	"username":                  {"auth.user", "sasl.user", "user"},
	"sasl_mechanism":            {"sasl.mechanism"},
	"sasl_jaas_config":          {"sasl"},

	// TLS
	"ssl":                         {"tls"},
	"ssl_enable":                  {"tls"},
	"ssl_enabled":                 {"tls"},
	"ssl_cert":                    {"tls.cert"},
	"ssl_certificate":             {"tls.cert"},
	"ssl_key":                     {"tls.key"},
	"ssl_key_passphrase":          {"tls.key_passphrase"},
	"cacert":                      {"tls.ca"},
	"ssl_certificate_authorities": {"tls.ca"},
}

const (
	elseIfAdvice   = "for an else-if, write else = true and put the condition in `when`"
	retryAdvice    = "an output retries until its destination accepts or rejects the events: remove this key"
	positionAdvice = "file positions are kept in data_dir: remove this key"
	fieldsAdvice   = "an input cannot add fields or tags: use a mutate filter, with add_fields or add_tags"
)

// keyAdvice is for names that no single key replaces, by the kind of table.
var keyAdvice = map[string]map[string]string{
	"input": {
		"add_field": fieldsAdvice, "add_fields": fieldsAdvice, "tags": fieldsAdvice, "add_tags": fieldsAdvice,
		"sincedb_path": positionAdvice, "pos_file": positionAdvice,
	},
	"filter": {"else_if": elseIfAdvice, "elseif": elseIfAdvice, "elsif": elseIfAdvice, "elif": elseIfAdvice},
	"output": {
		"else_if": elseIfAdvice, "elseif": elseIfAdvice, "elsif": elseIfAdvice, "elif": elseIfAdvice,
		"retries": retryAdvice, "max_retries": retryAdvice, "automatic_retries": retryAdvice, "retry_limit": retryAdvice,
	},
}

// otherTypes gives, by kind, what to write for a component of Logstash or another log shipper that no type is named after.
var otherTypes = map[string]map[string]string{
	"input": {
		"syslog":            `type = "tcp" or "udp", with codec = "syslog"`,
		"elastic_agent":     `type = "beats"`,
		"filebeat":          `type = "beats"`,
		"lumberjack":        `type = "beats"`,
		"dead_letter_queue": `type = "dead_letters"`,
		"heartbeat":         `type = "generator", with an interval`,
		"java_generator":    `type = "generator"`,
		"tail":              `type = "file"`,
		"java_stdin":        `type = "stdin"`,
		"logstash":          `type = "http"`,
	},
	"filter": {
		"anonymize": `type = "fingerprint"`,
		"checksum":  `type = "fingerprint"`,
		"regex":     `type = "grok"`,
		"modify":    `type = "mutate"`,
		"remove":    `type = "mutate", with the key remove`,
		"rename":    `type = "mutate", with the key rename`,
		"alter":     `type = "mutate"`,
		"java_uuid": `type = "uuid"`,
		"multiline": "a `multiline` table in the input",
	},
	"output": {
		"logstash":    `type = "forward"`,
		"lumberjack":  `type = "forward"`,
		"console":     `type = "stdout"`,
		"sink":        `type = "null"`,
		"java_stdout": `type = "stdout"`,
		"syslog":      `type = "tcp" or "udp", with codec = "line" and a format`,
		"csv":         `type = "file", with codec = "line" and a format`,
	},
}
