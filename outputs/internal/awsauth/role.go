package awsauth

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

const stsTimeout = 15 * time.Second

// role is one to assume through the Security Token Service.
type role struct{ region, arn, session string }

func (r role) assume(ctx context.Context, source aws.Credentials, externalID string) (aws.Credentials, error) {
	form := url.Values{"Action": {"AssumeRole"}}
	if externalID != "" {
		form.Set("ExternalId", externalID)
	}
	signer := newSigner("sts", r.region, func(context.Context) (aws.Credentials, error) { return source, nil })
	return r.call(ctx, form, signer)
}

// assumeWithToken reads the file each time, since Kubernetes replaces it.
func (r role) assumeWithToken(ctx context.Context, file string) (aws.Credentials, error) {
	token, err := os.ReadFile(file)
	if err != nil {
		return aws.Credentials{}, fmt.Errorf("reading the web identity token: %w", err)
	}
	return r.call(ctx, url.Values{"Action": {"AssumeRoleWithWebIdentity"}, "WebIdentityToken": {strings.TrimSpace(string(token))}}, nil)
}

func (r role) call(ctx context.Context, form url.Values, signer *Signer) (found aws.Credentials, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("assuming the role %q: %w", r.arn, err)
		}
	}()
	form.Set("Version", "2011-06-15")
	form.Set("RoleArn", r.arn)
	form.Set("RoleSessionName", cmp.Or(r.session, "pipeline"))
	endpoint, _ := Endpoint("sts", r.region)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return found, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if signer != nil {
		if err := signer.Sign(request); err != nil {
			return found, err
		}
	}
	body, err := send(request, stsTimeout, http.ProxyFromEnvironment)
	var answer struct {
		Signed  temporary `xml:"AssumeRoleResult>Credentials"`
		ByToken temporary `xml:"AssumeRoleWithWebIdentityResult>Credentials"`
		Code    string    `xml:"Error>Code"`
	}
	unreadable := xml.Unmarshal(body, &answer)
	if err != nil && answer.Code != "" {
		return found, fmt.Errorf("%w: %.100s", err, answer.Code)
	}
	if err := cmp.Or(err, unreadable); err != nil {
		return found, err
	}
	return cmp.Or(answer.Signed, answer.ByToken).credentials()
}
