package elasticsearch

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
)

func TestRequestsAreSignedForAmazonOpenSearch(t *testing.T) {
	const aws = "aws = { region = 'eu-west-1', service = 'aoss', access_key_id = 'key', secret_access_key = 'secret' }"
	s := outputtest.Serve(t, nil, func(w http.ResponseWriter, _ outputtest.Request) { fmt.Fprint(w, `{"errors":false}`) })
	// The body outgrows the budget, so the signature covers one that is encoded again as it is sent.
	output := settingstest.Build(t, Spec(), fmt.Sprintf("urls = [%q]\n%s", s.URL, aws))
	outputtest.OpenWithin(t, output, 64<<10).Send(strings.Repeat("x", 100<<10))
	r := s.Requests()[0]
	if got := r.Header.Get("Authorization"); !strings.HasPrefix(got, "AWS4-HMAC-SHA256 Credential=key/") || !strings.Contains(got, "/eu-west-1/aoss/aws4_request") {
		t.Errorf("the signature is %s", got)
	}
	if r.Header.Get("X-Amz-Content-Sha256") != fmt.Sprintf("%x", sha256.Sum256([]byte(r.Text))) {
		t.Error("the signature does not cover the body")
	}
	outputtest.Refuses(t, Spec(), "urls = ['https://localhost']\n"+aws, map[string]string{"api_key = 'k'": "remove auth and api_key"})
}
