package s3

import (
	"errors"
	"net/http"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/outputs/internal/awsauth"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// The two embedded structs need names of their own.
type (
	encoding = encoder.Settings
	identity = awsauth.Settings
)

type settings struct {
	Bucket      string         `toml:"bucket" required:"true" help:"The bucket, which must exist."`
	Prefix      event.Template `toml:"prefix" help:"The start of each object's key, as a template. End it with / to make it a folder."`
	Endpoint    sdk.Secret     `toml:"endpoint" help:"The URL of a store other than Amazon's. Default: $AWS_ENDPOINT_URL, or the region's."`
	Addressing  string         `toml:"addressing" default:"auto" enum:"auto,path,virtual" help:"Whether the bucket's name goes in the URL's path or in its host. auto is the path with an endpoint, or if the name has dots."`
	Compression string         `toml:"compression" default:"none" enum:"none,gzip,zstd" help:"How to compress the objects."`
	MaxSize     sdk.Size       `toml:"max_size" default:"64MiB" min:"1" help:"The most bytes in an object, before compression."`
	MaxAge      time.Duration  `toml:"max_age" default:"1m" min:"1ms" help:"How long an object takes events before it is uploaded."`
	encoding
	identity
	StorageClass string                `toml:"storage_class" help:"The objects' storage class, such as STANDARD_IA. Default: the store's."`
	ACL          string                `toml:"acl" help:"A canned ACL, such as bucket-owner-full-control."`
	Encryption   string                `toml:"encryption" enum:"AES256,aws:kms,aws:kms:dsse" help:"How the store is to encrypt the objects. Default: as the bucket says."`
	KMSKeyID     string                `toml:"kms_key_id" help:"The KMS key to encrypt them with."`
	Headers      map[string]sdk.Secret `toml:"headers" help:"Headers to send with every request."`
	TLS          *tlsconfig.Client     `toml:"tls" help:"Certificates for an https endpoint."`
	Timeout      time.Duration         `toml:"timeout" default:"2m" help:"How long a request of up to 8 MiB may take. 0s is no limit."`
}

// Spec describes the s3 output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("s3", "Archives events as objects in S3 or a compatible store, and accepts them once their object is complete.", build)
	// Every delivery stays in flight until its object is complete, so they are large and many.
	spec.Defaults = map[string]string{"max_in_flight": "8192", "batch.max_events": "16384", "batch.max_size": "2MiB", "batch.linger": "200ms"}
	return spec
}

func build(s settings) (sdk.Output, error) {
	codec, codecErr := s.Encoder()
	keys, keysErr := newKeys(s)
	b, bucketErr := newBucket(s)
	if err := errors.Join(codecErr, keysErr, bucketErr); err != nil {
		return nil, err
	}
	return &output{bucket: b, keys: keys, codec: codec, compression: s.Compression, maxSize: int(s.MaxSize), maxAge: s.MaxAge}, nil
}

// objectHeader returns the headers of a request that creates an object.
func (s settings) objectHeader() (http.Header, error) {
	encryption := s.Encryption
	switch {
	case s.KMSKeyID != "" && encryption == "AES256":
		return nil, sdk.Invalid("kms_key_id", `needs encryption = "aws:kms"`)
	case s.KMSKeyID != "" && encryption == "":
		encryption = "aws:kms"
	}
	header := http.Header{}
	for name, value := range map[string]string{
		"X-Amz-Storage-Class":                         s.StorageClass,
		"X-Amz-Acl":                                   s.ACL,
		"X-Amz-Server-Side-Encryption":                encryption,
		"X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id": s.KMSKeyID,
	} {
		if value != "" {
			header.Set(name, value)
		}
	}
	return header, nil
}
