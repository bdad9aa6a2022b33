package filter

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/internal/edit/dictionary"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestARefreshTakesAnEmptyFileOnlyIfItStaysEmpty(t *testing.T) {
	path := filepath.Join(t.TempDir(), "d.csv")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("a,one\n")
	f := &dictionaryFile{dictionarySource: dictionarySource{path: path, options: dictionary.Options{Dialect: dictionary.Logstash}, interval: time.Hour}}
	if err := f.Reload(); err != nil {
		t.Fatal(err)
	}
	var logged bytes.Buffer
	if err := f.Open(t.Context(), sdk.Env{Log: slog.New(slog.NewTextHandler(&logged, nil))}); err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	refresh := func(want, warning string) {
		t.Helper()
		logged.Reset()
		f.refresh()
		if got := string(f.current.Load().Find([]byte("a"), nil).Bytes()); got != want {
			t.Errorf("a is %q, want %q", got, want)
		}
		if !strings.Contains(logged.String(), warning) || warning == "" && logged.Len() > 0 {
			t.Errorf("the log has %q, want %q", &logged, warning)
		}
	}

	write("")
	refresh("one", "the old ones stay in use")
	write("a,second\n")
	refresh("second", "")

	write("")
	refresh("second", "the old ones stay in use")
	refresh("", "no key will match")
	refresh("", "")
}
