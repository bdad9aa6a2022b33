package output

import (
	"os"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

func s3(o *plugin.Options) plugin.Output {
	n := plugin.NewNative("s3")
	o.Require("bucket")
	n.Set("bucket", "bucket", o.String("bucket", ""))
	if prefix := strings.Trim(o.NativeTemplate("prefix", ""), "/"); prefix != "" {
		n.Set("prefix", "prefix", prefix+"/") // Logstash always makes a folder of it
	}
	n.Set("compression", "encoding", o.Enum("encoding", "none", "none", "gzip"))
	useCodec(o, &n, "line", stream)
	readAWSIdentity(o, &n)
	readS3Endpoint(o, &n)
	readS3Rotation(o, &n)

	n.Set("acl", "canned_acl", o.String("canned_acl", ""))
	n.Set("storage_class", "storage_class", o.String("storage_class", ""))
	algorithm := o.Enum("server_side_encryption_algorithm", "AES256", "AES256", "aws:kms")
	key := o.String("ssekms_key_id", "")
	if o.Bool("server_side_encryption", false) {
		n.Set("encryption", "server_side_encryption_algorithm", algorithm)
		if algorithm == "aws:kms" {
			n.Set("kms_key_id", "ssekms_key_id", key)
		}
	}
	if o.Enum("signature_version", "v4", "v2", "v4") == "v2" {
		o.Note("signature_version", "is ignored: requests are signed with version 4")
	}
	o.Ignore("an object's name is its time and a random part", "tags")
	o.Ignore("objects are staged in data_dir, and made again from the queue after a crash", "temporary_directory", "restore")
	o.Ignore("uploads take care of themselves, and are retried for as long as it takes", "upload_workers_count", "upload_queue_size",
		"upload_multipart_threshold", "retry_count", "retry_delay", "validate_credentials_on_root_bucket")
	return plugin.Output{Native: n}
}

func readS3Rotation(o *plugin.Options, n *plugin.Native) {
	const noSize, noAge = 1 << 40, 365 * 24 * time.Hour
	size := o.Bytes("size_file", 5<<20)
	age := o.Duration("time_file", time.Minute, 15*time.Minute)
	strategy := o.Enum("rotation_strategy", "size_and_time", "size_and_time", "size", "time")
	if strategy == "time" || size <= 0 {
		size = noSize
	}
	if strategy == "size" || age <= 0 {
		age = noAge
	}
	n.Set("max_size", "size_file", size)
	n.Set("max_age", "time_file", age.String())
}

func readS3Endpoint(o *plugin.Options, n *plugin.Native) {
	endpoint := o.String("endpoint", "")
	n.Set("endpoint", "endpoint", endpoint)
	secure := !strings.HasPrefix(endpoint, "http:")
	for _, entry := range o.Hash("additional_settings") {
		switch value := entry.Value.String(); entry.Key {
		case "force_path_style":
			if value == "true" {
				n.Set("addressing", "additional_settings", "path")
			}
		case "ssl_ca_bundle":
			if secure {
				o.CheckExists("additional_settings", o.Abs(value))
				n.Set("tls.ca", "additional_settings", o.Abs(value))
			}
		case "ssl_verify_peer":
			if secure && value == "false" {
				skipVerification(n)
			}
		case "follow_redirects", "retry_limit", "max_attempts", "retry_mode", "http_open_timeout", "http_read_timeout", "http_idle_timeout",
			"compute_checksums", "request_checksum_calculation", "response_checksum_validation":
			o.Note("additional_settings", "%s is ignored", entry.Key)
		default:
			o.Fail("additional_settings", "%s is not supported: only force_path_style, ssl_ca_bundle and ssl_verify_peer are", entry.Key)
		}
	}
	o.Refuse("set HTTPS_PROXY or HTTP_PROXY in the environment", "proxy_uri")
	o.Ignore("the system's certificates are used", "use_aws_bundled_ca")
}

// readAWSIdentity reads the options that Logstash's own AWS plugins share.
func readAWSIdentity(o *plugin.Options, n *plugin.Native) {
	n.Set("region", "region", o.String("region", "us-east-1"))
	n.Set("role_arn", "role_arn", o.String("role_arn", ""))
	n.Set("role_session_name", "role_session_name", o.String("role_session_name", "logstash"))
	o.Refuse("set AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN in the environment", "web_identity_token_file")
	keys := []string{"access_key_id", "secret_access_key", "session_token"}
	for _, key := range keys {
		n.Set(key, key, o.String(key, ""))
	}
	path := o.File("aws_credentials_file")
	if path == "" || o.Has("access_key_id") {
		return
	}
	text, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		return // File has said so
	}
	o.Check("aws_credentials_file", err)
	var symbols map[string]string
	if yaml.Unmarshal(text, &symbols) != nil || symbols[":access_key_id"] == "" { // its error may quote a secret
		o.Fail("aws_credentials_file", "must be YAML with :access_key_id and :secret_access_key")
	}
	for _, key := range keys {
		n.Set(key, "aws_credentials_file", symbols[":"+key])
	}
}
