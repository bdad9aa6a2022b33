package output

import (
	"cmp"
	"encoding/base64"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

// search reads the plugins elasticsearch and opensearch.
type search struct {
	*plugin.Options
	native plugin.Native
	bulk   compat.Bulk
}

func elasticsearch(o *plugin.Options) plugin.Output {
	s := &search{Options: o, native: plugin.NewNative("elasticsearch")}
	s.readConnection(false, 9200)
	s.Ignore("each host's own scheme is used", "protocol")
	s.readCredentials()
	s.readAction()
	s.readDestination()
	s.readTuning()
	plugin.Adjust(&s.native, func(settings interface{ SetBulk(compat.Bulk) }) { settings.SetBulk(s.bulk) })
	return plugin.Output{Native: s.native}
}

func (s *search) readConnection(secure bool, port int) {
	s.Renamed("host", "hosts")
	s.Renamed("ssl", "ssl_enabled")
	secure = s.Bool("ssl_enabled", secure)
	port = s.Int("port", port)
	path := s.String("path", "")
	query := url.Values{}
	for _, entry := range s.Hash("parameters") {
		query.Set(entry.Key, entry.Value.String())
	}
	var urls, names []string
	for _, host := range s.hosts() {
		u, ok := parseHost(host, port)
		if !ok {
			s.Fail("hosts", "one is neither host:port nor a URL such as https://search.example.com:9200")
			continue
		}
		if secure {
			u.Scheme = "https"
		}
		if path != "" {
			u.Path = "/" + strings.Trim(path, "/")
		}
		if len(query) > 0 {
			u.RawQuery = query.Encode()
		}
		urls = append(urls, u.String())
		names = append(names, u.Hostname())
	}
	s.native.Set("urls", "hosts", urls)
	s.readTLS(urls, names)
	if s.String("protocol", "http") != "http" {
		s.Refuse("only HTTP is spoken: remove it, and give the nodes' HTTP ports in hosts", "protocol")
	}
	if s.Bool("embedded", false) {
		s.Refuse("run a server of its own, and name it in hosts", "embedded")
	}
	refuseProxy(s.Options)
	s.Refuse("give the prefix as path, and the ingest pipeline as pipeline", "bulk_path")
}

// readTLS gives the same answer whatever the order of the hosts.
func (s *search) readTLS(urls, names []string) {
	encrypted := 0
	for _, address := range urls {
		if strings.HasPrefix(address, "https:") {
			encrypted++
		}
	}
	s.ClientTLS(&s.native, encrypted > 0, names...)
	switch {
	case encrypted == 0 || encrypted == len(urls):
	case s.TLSOption() != "":
		s.Fail("hosts", "some are http, and would not use the TLS options: write https:// for all, or set ssl_enabled => true")
	default:
		delete(s.native.Settings, "tls") // it is empty, and would refuse the hosts that are http
	}
}

// hosts splits what a variable may hold: several hosts with spaces between them.
func (s *search) hosts() []string {
	var hosts []string
	for _, text := range s.Strings("hosts", "127.0.0.1") {
		hosts = append(hosts, strings.Fields(text)...)
	}
	id := s.String("cloud_id", "")
	if id == "" {
		return hosts
	}
	if s.Has("hosts") {
		s.Fail("cloud_id", "give either this or hosts, not both")
	}
	host, ok := cloudHost(id)
	if !ok {
		s.Fail("cloud_id", "is not a Cloud ID: copy it from the deployment's page")
	}
	return []string{host}
}

// cloudHost reads NAME:BASE64, which encodes DOMAIN[:PORT]$CLUSTER[:PORT]$KIBANA.
func cloudHost(id string) (host string, ok bool) {
	encoded := strings.TrimRight(id[strings.LastIndexByte(id, ':')+1:], "=")
	decoded, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(encoded))
	parts := strings.Split(string(decoded), "$")
	if err != nil || len(parts) < 2 || parts[0] == "" || parts[1] == "" {
		return "localhost", false
	}
	domain, domainPort, _ := strings.Cut(parts[0], ":")
	name, ownPort, _ := strings.Cut(parts[1], ":")
	return "https://" + name + "." + domain + ":" + cmp.Or(ownPort, domainPort, "443"), true
}

// parseHost gives a host without a port the usual one, whatever its scheme, as Logstash does.
func parseHost(host string, port int) (*url.URL, bool) {
	if !strings.Contains(host, "://") {
		host = "http://" + strings.TrimPrefix(host, "//")
	}
	u, err := url.Parse(host)
	if err != nil || u.Hostname() == "" {
		return nil, false
	}
	if u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(port))
	}
	return u, true
}

func (s *search) readCredentials() {
	user := s.String("user", "")
	password := s.String("password", "")
	if s.String("cloud_auth", "") != "" {
		user, password, _ = strings.Cut(s.String("cloud_auth", ""), ":")
		if user == "" || password == "" {
			s.Fail("cloud_auth", "must be USER:PASSWORD")
		}
	}
	if s.Name == "opensearch" {
		auth := map[string]string{}
		for _, entry := range s.Hash("auth_type") {
			auth[entry.Key] = entry.Value.String()
		}
		if auth["type"] == "basic" {
			user = auth["user"]
			password = auth["password"]
		} else if auth["type"] == "aws_iam" {
			s.readIAM(auth)
		} else if len(auth) > 0 {
			s.Refuse(`use type => "basic" or "aws_iam"`, "auth_type")
		}
	}
	setLogin(&s.native, user, password)
	s.native.Set("api_key", "api_key", s.String("api_key", ""))
	for _, entry := range s.Hash("custom_headers") {
		s.native.Set("headers."+entry.Key, "custom_headers", entry.Value.String())
	}
}

func (s *search) readTuning() {
	s.native.Set("timeout", "timeout", s.Duration("timeout", time.Second, time.Minute).String())
	// Logstash compresses by default, for a far link. Here it costs more than all else, so it must be asked for.
	if s.Bool("http_compression", false) || s.Int("compression_level", 0) > 0 {
		s.native.Set("compression", "compression_level", "gzip")
	}
	if codes := readStatuses(s.Options, "dlq_custom_codes"); len(codes) > 0 {
		s.native.Set("dead_letter_statuses", "dlq_custom_codes", codes)
	}
	s.Value("codec") // which Logstash does not use either
	s.Ignore("requests take turns among the hosts that are listed, and a host that fails rests for 30 s",
		"sniffing", "sniffing_delay", "sniffing_path", "healthcheck_path", "resurrect_delay", "validate_after_inactivity",
		"pool_max", "pool_max_per_route", "cluster", "node_name", "default_server_major_version")
	s.Ignore("a request has up to 2 MiB, and is retried with a backoff for as long as it takes",
		"flush_size", "idle_flush_time", "target_bulk_bytes", "retry_initial_interval", "retry_max_interval", "max_retries")
	s.Ignore("a document that is refused permanently is kept as a dead letter",
		"silence_errors_in_log", "failure_type_logging_whitelist", "drop_error_types", "dlq_on_failed_indexname_interpolation")
}
