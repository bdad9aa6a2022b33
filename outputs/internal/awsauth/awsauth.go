// Package awsauth signs requests with AWS Signature Version 4, and finds the credentials to sign with.
//
// The signer is the AWS SDK's. The SDK's search for credentials is not used, because it brings four
// service clients and 6 MB into the binary, which every config would pay for.
package awsauth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// Settings say where, and as whom, requests are signed.
type Settings struct {
	Region          string     `toml:"region" help:"The AWS region. Default: $AWS_REGION, the profile's, or us-east-1."`
	AccessKeyID     string     `toml:"access_key_id" help:"An access key. Default: that of the environment, the profile, or the role of the pod, the task or the instance."`
	SecretAccessKey sdk.Secret `toml:"secret_access_key" help:"That key's secret."`
	SessionToken    sdk.Secret `toml:"session_token" help:"That key's session token, if it is temporary."`
	Profile         string     `toml:"profile" help:"The profile in ~/.aws/config and ~/.aws/credentials. Default: $AWS_PROFILE, or default."`
	RoleARN         string     `toml:"role_arn" help:"A role to assume with those credentials."`
	RoleSessionName string     `toml:"role_session_name" default:"pipeline" help:"The name of that role's session."`
	ExternalID      sdk.Secret `toml:"external_id" help:"The external ID that the role asks for."`
}

// Signer signs requests for one service. It is safe for concurrent use.
type Signer struct {
	// Region is the one that it signs for.
	Region string

	service     string
	signer      *v4.Signer
	credentials provider
}

// Signer checks the settings, and returns a signer for a service such as "s3". It looks for credentials
// only when there is something to sign. table is where the settings are, such as "aws.", for errors.
func (s Settings) Signer(service, table string) (*Signer, error) {
	region := cmp.Or(s.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	if region == "" {
		found, _ := readProfile(s.profileName()) // the search for credentials reports any failure
		region = cmp.Or(found["region"], "us-east-1")
	}
	switch {
	case !regexp.MustCompile(`^[\w-]+$`).MatchString(region):
		return nil, sdk.Invalid(table+"region", "%q is not a region such as eu-west-1", region)
	case s.AccessKeyID != "" && s.SecretAccessKey == "":
		return nil, sdk.Invalid(table+"access_key_id", "needs secret_access_key")
	case s.AccessKeyID == "" && s.SecretAccessKey+s.SessionToken != "":
		return nil, sdk.Invalid(table+"access_key_id", "is needed with secret_access_key or session_token")
	case s.AccessKeyID != "" && s.Profile != "":
		return nil, sdk.Invalid(table+"profile", "give either this or access_key_id, not both")
	case s.ExternalID != "" && s.RoleARN == "":
		return nil, sdk.Invalid(table+"external_id", "needs role_arn")
	}
	s.Region = region
	return newSigner(service, region, newCache(s.find).get), nil
}

func newSigner(service, region string, credentials provider) *Signer {
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = service == "s3" })
	return &Signer{Region: region, service: service, signer: signer, credentials: credentials}
}

// Sign implements httpclient.Signer. The signature covers the body.
func (s *Signer) Sign(r *http.Request) error {
	credentials, err := s.credentials(r.Context())
	if err != nil {
		return fmt.Errorf("no AWS credentials: %w", err)
	}
	hash := sha256.New()
	if err := CopyBody(hash, r); err != nil {
		return err
	}
	digest := hex.EncodeToString(hash.Sum(nil))
	r.Header.Set("X-Amz-Content-Sha256", digest)
	own := *r.URL // signing rewrites the query
	r.URL = &own
	return s.signer.SignHTTP(r.Context(), credentials, r, digest, s.service, s.Region, time.Now())
}

// CopyBody writes a request's body to w, and leaves it to be sent.
func CopyBody(w io.Writer, r *http.Request) error {
	if r.GetBody == nil {
		return nil
	}
	body, err := r.GetBody()
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

// Endpoint returns the URL of a service, such as "s3" or "sts", and whether the environment has named
// one in place of Amazon's.
func Endpoint(service, region string) (url string, custom bool) {
	if url := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_"+strings.ToUpper(service)), os.Getenv("AWS_ENDPOINT_URL")); url != "" {
		return url, true
	}
	url = "https://" + service + "." + region + ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		url += ".cn"
	}
	return url, false
}

// provider returns credentials that are valid now.
type provider func(context.Context) (aws.Credentials, error)

const (
	// renewal is how long before their end credentials are renewed, and how often those without an end
	// are read again.
	renewal = 5 * time.Minute
	// renewalPause is the least time between two tries, while the old credentials are still valid.
	renewalPause = 10 * time.Second
)

// cache keeps credentials, and goes on with them for as long as it can if they cannot be renewed.
type cache struct {
	find provider
	turn chan struct{} // guards the rest

	held    aws.Credentials
	renewAt time.Time
}

func newCache(find provider) *cache { return &cache{find: find, turn: make(chan struct{}, 1)} }

func (c *cache) get(ctx context.Context) (aws.Credentials, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return aws.Credentials{}, context.Cause(ctx)
	}
	valid := c.held.HasKeys() && !c.held.Expired()
	if valid && time.Now().Before(c.renewAt) {
		return c.held, nil
	}
	fresh, err := c.find(ctx)
	if err != nil && !valid {
		return aws.Credentials{}, err
	}
	wait := renewalPause
	if err == nil {
		c.held = fresh
		wait = renewal
		if fresh.CanExpire {
			wait = max(time.Until(fresh.Expires)-renewal, renewalPause)
		}
	}
	c.renewAt = time.Now().Add(wait)
	return c.held, nil
}
