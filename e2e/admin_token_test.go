package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/admin"
)

// tokenDaemon is a daemon whose admin token is in a file.
type tokenDaemon struct {
	*harness.Daemon
	t      *testing.T
	config string
}

func startWithToken(t *testing.T, token string) tokenDaemon {
	t.Helper()
	d := tokenDaemon{Daemon: harness.New(t, ""), t: t}
	d.config = relayPipeline("web", harness.Address(t), harness.Address(t)) + fmt.Sprintf("[admin]\nlisten = %q\ntoken.file = 'token'\n", d.Admin)
	d.Configure(d.config)
	d.writeToken(token)
	d.Start()
	return d
}

func (d tokenDaemon) writeToken(token string) {
	d.t.Helper()
	if err := os.WriteFile(filepath.Join(d.Dir, "token"), []byte(token), 0o600); err != nil {
		d.t.Fatal(err)
	}
}

func (d tokenDaemon) client(token string) *admin.Client {
	d.t.Helper()
	client, err := admin.NewClient(d.Admin, token)
	if err != nil {
		d.t.Fatal(err)
	}
	return client
}

func (d tokenDaemon) expectTokens(valid, invalid string) {
	d.t.Helper()
	if _, err := d.client(valid).Status(d.t.Context()); err != nil {
		d.t.Fatalf("the token %q gets %v", valid, err)
	}
	_, err := d.client(invalid).Status(d.t.Context())
	if refusal, ok := errors.AsType[*admin.Refusal](err); !ok || refusal.Status != http.StatusUnauthorized {
		d.t.Fatalf("the token %q gets %v, and not 401", invalid, err)
	}
}

func TestAReloadReplacesTheAdminTokenAndEndsItsTaps(t *testing.T) {
	t.Parallel()
	d := startWithToken(t, "old")
	tap, err := d.client("old").Tap(t.Context(), "web", nil)
	if err != nil {
		t.Fatal(err)
	}
	d.writeToken("new")
	if d.Reload("unknown = 1\n" + d.config) {
		t.Fatal("a bad config was taken")
	}
	d.expectTokens("old", "new")

	d.Configure(d.config)
	if err := d.client("old").Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
	d.expectTokens("new", "old")
	if err := tap.Print(io.Discard, 0); err == nil || !strings.Contains(err.Error(), "changed the admin token") {
		t.Errorf("the tap ended with %v", err)
	}

	d.writeToken("")
	if d.Reload(d.config) {
		t.Error("an empty token was taken")
	}
	d.expectTokens("new", "")
	d.Stop()
}

func TestReloadByAConfigWithANewTokenNeedsTheProcess(t *testing.T) {
	t.Parallel()
	d := startWithToken(t, "old")
	d.writeToken("new")
	r := harness.Run(t, d.Dir, "", "reload", "-c", "pipelines.toml")
	if r.Status != 1 || !strings.Contains(r.Stderr, "the previous one is still valid") {
		t.Errorf("without --pid: %+v", r)
	}
	d.expectTokens("old", "new")

	r = harness.Run(t, d.Dir, "", "reload", "-c", "pipelines.toml", "--pid", strconv.Itoa(d.PID()))
	if r.Status != 0 || !strings.Contains(r.Stdout, "with the new admin token") {
		t.Errorf("with --pid: %+v", r)
	}
	d.expectTokens("new", "old")
	d.Stop()
}
