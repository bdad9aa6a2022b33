package engine

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/accounting"
)

func TestScratchIsSizedByTheDiskThatItWillBeOn(t *testing.T) {
	existing, temporary := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	if got := scratchFolder(filepath.Join(existing, "not", "made")); got != existing {
		t.Errorf("for a data directory that is yet to be made: got %s, want %s", got, existing)
	}
	if got := scratchFolder(filepath.Join(os.DevNull, "data")); got != temporary {
		t.Errorf("for one that cannot be: got %s, want %s", got, temporary)
	}
}

func TestDescriptorsThatTheQuotaDoesNotKnowOfLowerIt(t *testing.T) {
	const total = 256
	var before unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &before); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: total, Max: before.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Setrlimit(unix.RLIMIT_NOFILE, &before) }()
	share := newQuotas(t.TempDir()).open("p").descriptors
	if refusal := share.Take(1, accounting.Plain); refusal != nil {
		t.Fatal(refusal)
	}
	for nextDescriptor(total) < total-total/8 {
		file, err := os.Open(os.DevNull)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
	}
	if share.Take(1, accounting.Plain) == nil {
		t.Error("one of the process's last descriptors was granted")
	}
}
