package awsauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
)

// maxSourceProfiles ends a circle of profiles that name each other as their source.
const maxSourceProfiles = 8

var errNotConfigured = errors.New("none are configured")

func (s Settings) profileName() string { return cmp.Or(s.Profile, os.Getenv("AWS_PROFILE"), "default") }

// find returns the credentials to sign with.
func (s Settings) find(ctx context.Context) (aws.Credentials, error) {
	own, err := s.findOwn(ctx)
	if err != nil || s.RoleARN == "" {
		return own, err
	}
	return role{s.Region, s.RoleARN, s.RoleSessionName}.assume(ctx, own, string(s.ExternalID))
}

// findOwn searches in the order of the AWS SDKs. The first source that is configured decides: if it
// fails, going on to the next would sign as somebody else.
func (s Settings) findOwn(ctx context.Context) (aws.Credentials, error) {
	if s.AccessKeyID != "" {
		return keys(s.AccessKeyID, string(s.SecretAccessKey), string(s.SessionToken)), nil
	}
	if s.Profile != "" {
		return s.fromProfile(ctx, s.Profile, 0)
	}
	if found := fromEnvironment(); found.HasKeys() {
		return found, nil
	}
	if file := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"); file != "" {
		return role{s.Region, os.Getenv("AWS_ROLE_ARN"), os.Getenv("AWS_ROLE_SESSION_NAME")}.assumeWithToken(ctx, file)
	}
	if found, err := s.fromProfile(ctx, s.profileName(), 0); !errors.Is(err, errNotConfigured) {
		return found, err
	}
	if containerURL() != "" {
		return fromContainer(ctx)
	}
	found, err := fromInstance(ctx)
	if err != nil {
		err = fmt.Errorf("set access_key_id, $AWS_ACCESS_KEY_ID or a profile, or give this machine a role (%w)", err)
	}
	return found, err
}

// keys trims its arguments, which often come from a file with a last newline.
func keys(id, secret, token string) aws.Credentials {
	return aws.Credentials{AccessKeyID: strings.TrimSpace(id), SecretAccessKey: strings.TrimSpace(secret), SessionToken: strings.TrimSpace(token)}
}

func fromEnvironment() aws.Credentials {
	return keys(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN"))
}

func (s Settings) fromProfile(ctx context.Context, name string, depth int) (aws.Credentials, error) {
	p, err := readProfile(name)
	own := keys(p["aws_access_key_id"], p["aws_secret_access_key"], p["aws_session_token"])
	r := role{s.Region, p["role_arn"], p["role_session_name"]}
	switch {
	case err != nil:
		return aws.Credentials{}, err
	case p == nil && name != "default":
		return aws.Credentials{}, fmt.Errorf("there is no profile %q in %s or %s", name, configFile(), credentialsFile())
	case own.HasKeys() && (r.arn == "" || depth > 0):
		return own, nil
	case r.arn != "" && p["web_identity_token_file"] != "":
		return r.assumeWithToken(ctx, p["web_identity_token_file"])
	case r.arn != "":
		source, err := s.sourceOf(ctx, name, p, depth)
		if err != nil {
			return aws.Credentials{}, err
		}
		return r.assume(ctx, source, p["external_id"])
	case p["credential_process"] != "":
		found, err := processcreds.NewProvider(p["credential_process"]).Retrieve(ctx)
		if err != nil {
			// The library's error can quote what the process printed, which is secret.
			return aws.Credentials{}, fmt.Errorf("the credential_process of profile %q failed, or printed no credentials: run it to see why", name)
		}
		return found, nil
	case p["sso_role_name"] != "":
		return aws.Credentials{}, fmt.Errorf("profile %q uses single sign-on, which is not supported: "+
			"use a profile with credential_process = aws configure export-credentials --profile %[1]s", name)
	case own.AccessKeyID != "" || own.SecretAccessKey != "":
		return aws.Credentials{}, fmt.Errorf("profile %q needs both aws_access_key_id and aws_secret_access_key", name)
	}
	return aws.Credentials{}, fmt.Errorf("profile %q: %w", name, errNotConfigured)
}

// sourceOf returns the credentials with which a profile assumes its role.
func (s Settings) sourceOf(ctx context.Context, name string, p profile, depth int) (found aws.Credentials, err error) {
	switch source := p["credential_source"]; {
	case depth == maxSourceProfiles:
		return found, fmt.Errorf("the source_profile of profile %q forms a loop", name)
	case p["source_profile"] != "":
		found, err = s.fromProfile(ctx, p["source_profile"], depth+1)
		if errors.Is(err, errNotConfigured) {
			err = fmt.Errorf("the source_profile of profile %q has no credentials", name)
		}
		return found, err
	case source == "Environment" && os.Getenv("AWS_ACCESS_KEY_ID") != "":
		return fromEnvironment(), nil
	case source == "EcsContainer":
		return fromContainer(ctx)
	case source == "Ec2InstanceMetadata":
		return fromInstance(ctx)
	}
	return found, fmt.Errorf("profile %q has a role_arn, and no source_profile or credential_source that gives credentials", name)
}
