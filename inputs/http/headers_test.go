package http

import (
	"net/http"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
)

// ask sends a request without a body. header is lines that each end in CRLF.
func (f *fixture) ask(method, path, header string) answer {
	f.t.Helper()
	return f.answerOn(f.send("%s %s HTTP/1.1\r\nHost: test\r\n%s\r\n", method, path, header))
}

func (f *fixture) expectHeader(a answer, pairs ...string) {
	f.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := a.header.Get(pairs[i]); got != pairs[i+1] {
			f.t.Errorf("%s of the %d is %q, want %q", pairs[i], a.status, got, pairs[i+1])
		}
	}
}

func TestTheHealthPathNeedsNoCredentialsAndFollowsTheWAL(t *testing.T) {
	f := start(t, smallBudget, "auth = {token = 'a'}")
	f.expect(f.ask("GET", "/health?probe=1", ""), 200, "ok")
	f.expect(f.ask("GET", "/health", "Content-Length: 9\r\n"), 200, "ok") // although the body never comes
	f.expect(f.ask("GET", "/other", ""), 401, "UNAUTHORIZED")
	f.expect(f.ask("POST", "/health", ""), 401, "UNAUTHORIZED")
	if response, err := f.client.Head(f.url + "/health"); err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
		t.Errorf("HEAD got %v, %v", response, err)
	}
	f.SetRefusal(&accounting.Refusal{Reason: accounting.WALFailed, Detail: "cannot write /a/path"})
	a := f.ask("GET", "/health", "")
	f.expect(a, 503, "WAL_FAILED")
	if a.Message != "the input is not accepting events at the moment; see `pipeline status`" {
		t.Errorf("a stranger is told %q", a.Message)
	}
	f.expectNumbered(f.Await(0), 0)
}

func TestTheHealthPathCanBeMovedOrTurnedOffAndStillTakesEvents(t *testing.T) {
	f := start(t, smallBudget, "health_path = '/'")
	f.expect(f.ask("GET", "/", ""), 200, "ok")
	f.expect(f.ask("GET", "/health", ""), 405, "METHOD_NOT_ALLOWED")
	f.expect(f.post(numberedLines(1)), 200, "ok")
	f.expectNumbered(f.Await(0), 1)
	f = start(t, smallBudget, "health_path = ''")
	f.expect(f.ask("GET", "/health", ""), 405, "METHOD_NOT_ALLOWED")
}

func TestResponseHeadersAreOnEveryAnswer(t *testing.T) {
	f := start(t, smallBudget, "auth = {token = 'a'}\nresponse_headers = {x-node = 'a b', Content-Type = 'text/x-ours'}")
	f.expectHeader(f.post("x", "Authorization", "Bearer a"), "X-Node", "a b", "Content-Type", "text/x-ours")
	f.expectHeader(f.ask("GET", "/health", ""), "X-Node", "a b")
	f.expectHeader(f.post("x"), "X-Node", "a b", "Content-Type", "application/json")
}

const allowOrigin = "Access-Control-Allow-Origin"

func (f *fixture) preflight(origin string) answer {
	f.t.Helper()
	return f.ask("OPTIONS", "/", "Origin: "+origin+"\r\nAccess-Control-Request-Method: POST\r\nAccess-Control-Request-Headers: authorization,content-type\r\n")
}

func TestCORSAdmitsTheListedOriginsWithoutCredentialsInThePreflight(t *testing.T) {
	f := start(t, smallBudget, "auth = {token = 'a'}\ncors = {origins = ['https://App.example.com', 'https://*.example.org']}")
	for _, origin := range []string{"https://app.example.com", "https://a.b.example.org"} {
		a := f.preflight(origin)
		f.expect(a, 204, "")
		f.expectHeader(a, allowOrigin, origin, "Access-Control-Allow-Methods", "POST, PUT", "Vary", "Origin",
			"Access-Control-Allow-Headers", "authorization,content-type", "Access-Control-Max-Age", "600")
		for status, token := range map[int]string{200: "a", 401: "b"} {
			a := f.post("x", "Origin", origin, "Authorization", "Bearer "+token)
			f.expect(a, status, "")
			f.expectHeader(a, allowOrigin, origin, "Access-Control-Allow-Credentials", "true", "Access-Control-Expose-Headers", "Retry-After")
		}
	}
	for _, origin := range []string{"http://app.example.com", "https://app.example.com.test", "https://notexample.org", "null"} {
		a := f.preflight(origin)
		f.expect(a, 403, "add it to cors.origins")
		f.expectHeader(a, allowOrigin, "")
		f.expectHeader(f.post("x", "Origin", origin), allowOrigin, "")
	}
}

func TestCORSForEveryOriginAllowsNoCookiesAndIsOffByDefault(t *testing.T) {
	f := start(t, smallBudget, "cors = {origins = ['*']}")
	f.expectHeader(f.preflight("https://a.test"), allowOrigin, "*", "Access-Control-Allow-Credentials", "")
	f = start(t, smallBudget, "")
	a := f.preflight("https://a.test")
	f.expect(a, 405, "METHOD_NOT_ALLOWED")
	f.expectHeader(a, allowOrigin, "")
}
