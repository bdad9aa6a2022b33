package resident

import (
	"sync"

	"golang.org/x/sys/unix"
)

// hugePages mirrors the kernel's switch, which is one for the whole process.
var hugePages struct {
	mu           sync.Mutex
	disabledByUs bool
}

// disableHugePages turns transparent huge pages off, since one of them is 2 MiB for a single byte.
func disableHugePages() {
	hugePages.mu.Lock()
	defer hugePages.mu.Unlock()
	disabled, err := unix.PrctlRetInt(unix.PR_GET_THP_DISABLE, 0, 0, 0, 0)
	if err == nil && disabled == 0 {
		hugePages.disabledByUs = unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0) == nil
	}
}

// StartChild calls start, which starts a child process, so that the child gets the huge page setting
// that the daemon was started with. A child inherits the switch, so it is undone for that moment.
func StartChild(start func() error) error {
	hugePages.mu.Lock()
	defer hugePages.mu.Unlock()
	if hugePages.disabledByUs {
		// Neither call can fail, since the same one has succeeded before.
		_ = unix.Prctl(unix.PR_SET_THP_DISABLE, 0, 0, 0, 0)
		defer func() { _ = unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0) }()
	}
	return start()
}
