package output

import (
	"strings"

	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

// amazonES reads a fork of the elasticsearch plugin that signs its requests.
func amazonES(o *plugin.Options) plugin.Output {
	s := &search{Options: o, native: plugin.NewNative("elasticsearch")}
	s.Renamed("scheme", "protocol")
	s.readConnection(s.Enum("protocol", "https", "http", "https") == "https", 443)
	s.native.Set("aws.region", "region", s.String("region", "us-east-1"))
	s.native.Set("aws.service", "service_name", s.String("service_name", ""))
	s.native.Set("aws.access_key_id", "aws_access_key_id", s.String("aws_access_key_id", ""))
	s.native.Set("aws.secret_access_key", "aws_secret_access_key", s.String("aws_secret_access_key", ""))
	for _, entry := range s.Hash("custom_headers") {
		s.native.Set("headers."+entry.Key, "custom_headers", entry.Value.String())
	}
	s.Ignore("requests are signed", "user", "password")
	s.Ignore("a request has up to 2 MiB, and the server is asked nothing else", "max_bulk_bytes", "retry_max_items", "skip_healthcheck", "skip_template_installation")
	s.readAction()
	s.readDestination()
	s.readTuning()
	plugin.Adjust(&s.native, func(settings interface{ SetBulk(compat.Bulk) }) { settings.SetBulk(s.bulk) })
	return plugin.Output{Native: s.native}
}

// readIAM reads the opensearch plugin's auth_type, for the type aws_iam.
func (s *search) readIAM(auth map[string]string) {
	s.native.Set("aws.region", "auth_type", "us-east-1")
	for key, value := range auth {
		switch key {
		case "type":
		case "aws_access_key_id", "aws_secret_access_key", "session_token", "region", "profile":
			s.native.Set("aws."+strings.TrimPrefix(key, "aws_"), "auth_type", value)
		case "service_name":
			s.native.Set("aws.service", "auth_type", value)
		case "instance_profile_credentials_retries", "instance_profile_credentials_timeout":
			s.Note("auth_type", "%s is ignored: credentials are looked for until they are found", key)
		default:
			s.Fail("auth_type", "%s is not a key of the type aws_iam", key)
		}
	}
}
