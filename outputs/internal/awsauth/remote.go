package awsauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// This file gets the credentials of the machine's role, from the agent that runs beside the daemon.

const (
	agentTimeout = 2 * time.Second
	maxAnswer    = 64 << 10
)

// temporary is credentials as the agents and STS spell them.
type temporary struct {
	AccessKeyID     string `xml:"AccessKeyId"`
	SecretAccessKey string
	Token           string `xml:"SessionToken"`
	Expiration      time.Time
}

func (t temporary) credentials() (aws.Credentials, error) {
	found := keys(t.AccessKeyID, t.SecretAccessKey, t.Token)
	found.Expires = t.Expiration
	found.CanExpire = !t.Expiration.IsZero()
	if !found.HasKeys() {
		return found, errors.New("the answer holds no credentials")
	}
	return found, nil
}

// send returns the body of a response, and an error too unless its status is 200.
func send(r *http.Request, timeout time.Duration, proxy func(*http.Request) (*url.URL, error)) ([]byte, error) {
	client := http.Client{
		Timeout:       timeout,
		Transport:     &http.Transport{Proxy: proxy, DisableKeepAlives: true, MaxResponseHeaderBytes: maxAnswer},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", r.URL.Host, response.Status)
	}
	return body, err
}

// askAgent sends a request with one header, unless its value is empty. It never goes through a proxy.
func askAgent(ctx context.Context, method, target, header, value string) ([]byte, error) {
	r, err := http.NewRequestWithContext(ctx, method, target, nil)
	if err != nil {
		return nil, err
	}
	value = strings.TrimSpace(value)
	if value != "" {
		r.Header.Set(header, value)
	}
	return send(r, agentTimeout, nil)
}

func readAgentAnswer(agent string, body []byte, err error) (found aws.Credentials, _ error) {
	var answer temporary
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	if err == nil {
		found, err = answer.credentials()
	}
	if err != nil {
		return found, fmt.Errorf("%s: %w", agent, err)
	}
	return found, nil
}

// containerURL is that of the agent of ECS or of EKS Pod Identity, or empty.
func containerURL() string {
	if path := os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); path != "" {
		return "http://169.254.170.2" + path
	}
	return os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
}

// staysPrivate reports whether secrets are safe on their way to and from a URL.
func staysPrivate(target string) bool {
	u, err := url.Parse(target)
	if err != nil {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname())
	agents := []string{"localhost", "169.254.170.2", "169.254.170.23", "fd00:ec2::23"}
	return u.Scheme == "https" || address.IsLoopback() || slices.Contains(agents, u.Hostname())
}

func fromContainer(ctx context.Context) (aws.Credentials, error) {
	const agent = "the container's credentials"
	target := containerURL()
	if !staysPrivate(target) {
		return aws.Credentials{}, errors.New("$AWS_CONTAINER_CREDENTIALS_FULL_URI must be https, or on this machine")
	}
	token := os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN")
	if file := os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); file != "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return aws.Credentials{}, fmt.Errorf("%s: %w", agent, err)
		}
		token = string(text)
	}
	body, err := askAgent(ctx, http.MethodGet, target, "Authorization", token)
	return readAgentAnswer(agent, body, err)
}

// fromInstance asks EC2's metadata service.
func fromInstance(ctx context.Context) (aws.Credentials, error) {
	const agent, tokenHeader = "instance metadata", "X-Aws-Ec2-Metadata-Token"
	if strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		return aws.Credentials{}, errors.New(agent + " is turned off")
	}
	base := "http://169.254.169.254"
	if strings.EqualFold(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"), "IPv6") {
		base = "http://[fd00:ec2::254]"
	}
	base = strings.TrimSuffix(cmp.Or(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), base), "/")
	token, err := askAgent(ctx, http.MethodPut, base+"/latest/api/token", tokenHeader+"-Ttl-Seconds", "60")
	if err != nil && strings.EqualFold(os.Getenv("AWS_EC2_METADATA_V1_DISABLED"), "true") {
		return readAgentAnswer(agent, nil, err)
	}
	if err != nil {
		token = nil // version 1 of the service needs none
	}
	roles := base + "/latest/meta-data/iam/security-credentials/"
	body, err := askAgent(ctx, http.MethodGet, roles, tokenHeader, string(token))
	if err == nil {
		name, _, _ := strings.Cut(strings.TrimSpace(string(body)), "\n")
		body, err = askAgent(ctx, http.MethodGet, roles+url.PathEscape(name), tokenHeader, string(token))
	}
	return readAgentAnswer(agent, body, err)
}
