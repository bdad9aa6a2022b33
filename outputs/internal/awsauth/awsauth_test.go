package awsauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// isolate clears the environment, and points every source of credentials at a server on loopback.
func isolate(t *testing.T) (url string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	server := httptest.NewServer(http.HandlerFunc(serveCredentials))
	t.Cleanup(server.Close)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL)
	t.Setenv("AWS_ENDPOINT_URL_STS", server.URL+"/sts")
	return server.URL
}

func keyOf(r *http.Request) string {
	return regexp.MustCompile(`Credential=([^/]*)|$`).FindStringSubmatch(r.Header.Get("Authorization"))[1]
}

// serveCredentials gives keys whose IDs tell how they were got.
func serveCredentials(w http.ResponseWriter, r *http.Request) {
	const agent = `{"AccessKeyId":%q,"SecretAccessKey":"s","Token":"t","Expiration":"2200-01-01T00:00:00Z"}`
	hasToken := r.Header.Get("X-Aws-Ec2-Metadata-Token") == "session"
	switch path := r.Method + " " + r.URL.Path; {
	case path == "POST /sts" && r.FormValue("RoleArn") == "forbidden":
		http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>", http.StatusForbidden)
	case path == "POST /sts":
		fmt.Fprintf(w, "<R><%sResult><Credentials><AccessKeyId>%s(%s%s%s)</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>"+
			"<Expiration>2200-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></R>",
			r.FormValue("Action"), r.FormValue("RoleArn"), keyOf(r), r.FormValue("WebIdentityToken"), r.FormValue("ExternalId"))
	case path == "GET /container":
		fmt.Fprintf(w, agent, "container-"+r.Header.Get("Authorization"))
	case path == "PUT /latest/api/token" && r.Header.Get("X-Aws-Ec2-Metadata-Token-Ttl-Seconds") != "":
		fmt.Fprint(w, "session")
	case path == "GET /latest/meta-data/iam/security-credentials/" && hasToken:
		fmt.Fprintln(w, "node")
	case path == "GET /latest/meta-data/iam/security-credentials/node" && hasToken:
		fmt.Fprintf(w, agent, "instance")
	default:
		http.NotFound(w, r)
	}
}

const config = "\uFEFF" + `[profile base] # a comment
region = eu-north-1
s3 =
  region = nested
[profile chained]
role_arn = outer
source_profile = base
external_id = +id
[profile circle]
role_arn = r
source_profile = circle
[profile on-ec2]
role_arn = r
credential_source = Ec2InstanceMetadata
[profile process]
credential_process = echo '{"Version":1,"AccessKeyId":"process","SecretAccessKey":"s"}'
[profile broken-process]
credential_process = echo hidden
[profile sso]
sso_role_name = r
`

func TestCredentialsComeFromTheFirstSourceThatIsConfigured(t *testing.T) {
	const (
		keys      = "AWS_ACCESS_KEY_ID=env AWS_SECRET_ACCESS_KEY=s "
		instance  = "AWS_EC2_METADATA_DISABLED=false "
		container = "AWS_CONTAINER_CREDENTIALS_FULL_URI=@URL/container "
	)
	for _, c := range []struct {
		settings  Settings
		env, want string
	}{
		{Settings{AccessKeyID: "given\n", SecretAccessKey: "s"}, keys, "given us-east-1"},
		{Settings{}, keys + "AWS_PROFILE=base AWS_REGION=r", "env r"},
		{Settings{Profile: "base"}, keys, "base eu-north-1"},
		{Settings{}, container + "AWS_PROFILE=base", "base eu-north-1"},
		{Settings{}, container + "AWS_WEB_IDENTITY_TOKEN_FILE=@TOKEN AWS_ROLE_ARN=pod", "pod(token) "},
		{Settings{}, instance + container + "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=@TOKEN", "container-token "},
		{Settings{}, instance, "instance "},
		{Settings{RoleARN: "role"}, keys, "role(env) "},
		{Settings{Profile: "chained"}, "", "outer(base+id) "},
		{Settings{Profile: "on-ec2"}, instance, "r(instance) "},
		{Settings{Profile: "process"}, "", "process "},

		{Settings{}, "", "give this machine a role (instance metadata is turned off)"},
		{Settings{}, instance + "AWS_PROFILE=absent", `there is no profile "absent"`},
		{Settings{}, instance + "AWS_CONTAINER_CREDENTIALS_FULL_URI=@URL/absent", "answered 404"},
		{Settings{RoleARN: "forbidden"}, keys, "403 Forbidden: AccessDenied"},
		{Settings{Profile: "circle"}, "", "forms a loop"},
		{Settings{Profile: "broken-process"}, "", "run it to see why"},
		{Settings{Profile: "sso"}, "", "export-credentials"},
	} {
		t.Run(c.want, func(t *testing.T) {
			url := isolate(t)
			dir := filepath.Dir(configFile())
			_ = os.Mkdir(dir, 0o700)
			for name, text := range map[string]string{"config": config, "token": "token\n", "credentials": "[base]\r\naws_access_key_id=base\r\nAWS_SECRET_ACCESS_KEY = s"} {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			for variable := range strings.FieldsSeq(c.env) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, strings.NewReplacer("@URL", url, "@TOKEN", filepath.Join(dir, "token")).Replace(value))
			}
			signer, err := c.settings.Signer("s3", "")
			if err != nil {
				t.Fatal(err)
			}
			r, _ := http.NewRequest(http.MethodGet, url, nil)
			if err := signer.Sign(r); err != nil {
				if !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hidden") {
					t.Errorf("got the error %v", err)
				}
			} else if got := keyOf(r) + " " + signer.Region; !strings.HasPrefix(got, c.want) {
				t.Errorf("signed as %s", got)
			}
		})
	}
}

func TestAContainersTokenIsNotSentInTheClearToAnotherMachine(t *testing.T) {
	for target, want := range map[string]bool{"http://[::1]:80/a": true, "https://agent.invalid": true, "http://agent.invalid": false, "": false} {
		if staysPrivate(target) != want {
			t.Errorf("%q: want %v", target, want)
		}
	}
}

func TestCredentialsAreRenewedEarlyAndKeptWhileThatFails(t *testing.T) {
	calls := 0
	var failure error
	c := newCache(func(context.Context) (aws.Credentials, error) {
		calls++
		return aws.Credentials{AccessKeyID: fmt.Sprint(calls), SecretAccessKey: "s", CanExpire: true, Expires: time.Now().Add(time.Hour)}, failure
	})
	expect := func(want string) {
		t.Helper()
		got, err := c.get(t.Context())
		if got.AccessKeyID != want || (err != nil) != (want == "") {
			t.Fatalf("got %q and %v, want %q", got.AccessKeyID, err, want)
		}
	}
	expect("1")
	expect("1")
	if left := c.held.Expires.Sub(c.renewAt); left < renewal-time.Minute {
		t.Fatalf("they are renewed %v before their end", left)
	}
	c.renewAt = time.Time{}
	expect("2")
	c.renewAt = time.Time{}
	failure = errors.New("away")
	expect("2")
	c.held.Expires = time.Now()
	expect("")
}
