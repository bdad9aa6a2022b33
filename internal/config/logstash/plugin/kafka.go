package plugin

import (
	"os"
	"regexp"
	"strings"
)

// KafkaCluster reads the options that the kafka input and output share.
func (o *Options) KafkaCluster(n *Native) {
	var brokers []string
	for _, list := range o.Strings("bootstrap_servers", "localhost:9092") {
		for broker := range strings.SplitSeq(list, ",") {
			if _, address, hasScheme := strings.Cut(broker, "://"); hasScheme {
				broker = address
			}
			broker = strings.TrimSpace(broker)
			if broker != "" {
				brokers = append(brokers, broker)
			}
		}
	}
	n.Set("brokers", "bootstrap_servers", brokers)
	n.Set("client_id", "client_id", o.String("client_id", "logstash"))
	o.Ignore("the client sets its own buffers, timeouts and backoffs",
		"client_dns_lookup", "connections_max_idle_ms", "metadata_max_age_ms", "metadata_fetch_timeout_ms", "receive_buffer_bytes",
		"reconnect_backoff_ms", "reconnect_backoff_max_ms", "request_timeout_ms", "retry_backoff_ms", "send_buffer_bytes")

	protocol := o.Enum("security_protocol", "PLAINTEXT", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	o.kafkaTLS(n, strings.HasSuffix(protocol, "SSL"))
	o.kafkaLogin(n, strings.HasPrefix(protocol, "SASL"))
}

func (o *Options) kafkaTLS(n *Native, enabled bool) {
	const convert = "convert it to PEM with `keytool -importkeystore` and `openssl pkcs12`, and set the store's type to \"PEM\""
	store := func(kind string) string {
		location := "ssl_" + kind + "_location"
		isPEM := strings.EqualFold(o.String("ssl_"+kind+"_type", "JKS"), "PEM")
		o.Value("ssl_" + kind + "_password")
		if o.String(location, "") == "" || !enabled {
			return ""
		}
		if !isPEM {
			o.Refuse(convert, location)
			return ""
		}
		return o.File(location)
	}
	trusted := store("truststore")
	own := store("keystore")
	passphrase := o.String("ssl_key_password", "")
	if o.String("ssl_endpoint_identification_algorithm", "https") == "" && enabled {
		o.Note("ssl_endpoint_identification_algorithm", "is ignored: a broker's certificate must have the name that it is reached by")
	}
	if !enabled {
		o.noteUnusedTLS("security_protocol is neither SSL nor SASL_SSL")
		return
	}
	n.Table("tls")
	n.Set("tls.ca", "ssl_truststore_location", trusted)
	if own != "" {
		n.Set("tls.cert", "ssl_keystore_location", own)
		n.Set("tls.key", "ssl_keystore_location", own)
		n.Set("tls.key_passphrase", "ssl_key_password", passphrase)
	}
}

func (o *Options) kafkaLogin(n *Native, enabled bool) {
	mechanism := o.String("sasl_mechanism", "GSSAPI")
	option := "sasl_jaas_config"
	jaas := o.String(option, "")
	path := o.String("jaas_path", "")
	o.Value("sasl_kerberos_service_name")
	o.Value("kerberos_config")
	o.Refuse("log in with PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or a client certificate",
		"sasl_client_callback_handler_class", "sasl_login_callback_handler_class", "sasl_oauthbearer_token_endpoint_url", "sasl_iam_jar_paths")
	if !enabled {
		return
	}
	if mechanism != "PLAIN" && mechanism != "SCRAM-SHA-256" && mechanism != "SCRAM-SHA-512" {
		o.Fail("sasl_mechanism", "%s is not supported: use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", mechanism)
		return
	}
	if jaas == "" && path != "" {
		option = "jaas_path"
		text, err := os.ReadFile(o.Abs(path))
		if err != nil {
			o.Absent(option, "%v", err)
			return
		}
		_, jaas, _ = strings.Cut(string(text), "KafkaClient")
	}
	user := jaasValue(jaas, "username")
	password := jaasValue(jaas, "password")
	if user == "" || password == "" {
		o.Fail(option, "must give a username and a password")
	}
	n.Set("sasl.mechanism", "sasl_mechanism", mechanism)
	n.Set("sasl.user", option, user)
	n.Set("sasl.password", option, password)
}

// jaasValue returns the first value of a key in a login module's options.
func jaasValue(jaas, key string) string {
	found := regexp.MustCompile(`\s` + key + `\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))`).FindStringSubmatch(jaas)
	if found == nil {
		return ""
	}
	return regexp.MustCompile(`\\(.)`).ReplaceAllString(strings.Join(found[1:], ""), "$1")
}

// KafkaSerializers refuses Java classes other than those which leave bytes as they are. kind is
// "Serializer" or "Deserializer".
func (o *Options) KafkaSerializers(kind string, names ...string) {
	const usual = "org.apache.kafka.common.serialization."
	for _, name := range names {
		if class := o.String(name, usual+"String"+kind); class != usual+"String"+kind && class != usual+"ByteArray"+kind {
			o.Refuse("records are text or JSON: use String"+kind+" and a codec", name)
		}
	}
}
