package cli

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// keepResidentSetSmall stops the kernel from making resident what the process has not touched.
// Each step is advice, and the daemon runs as well where one is refused.
func keepResidentSetSmall() {
	// A transparent huge page is 2 MiB for one byte.
	_ = unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0)

	// Likewise a fault in the binary maps all of a large page-cache folio, so that nearly the whole
	// file is resident although half of it never runs. That stops at the edge of a mapping, and
	// neighbours with different advice are separate mappings.
	stripe := uintptr(2 * os.Getpagesize())
	for _, m := range readOnlyMappingsOfBinary() {
		for at := m.start; at < m.end; at += 2 * stripe {
			advise(at, min(at+stripe, m.end), unix.MADV_RANDOM)
		}
		advise(m.start, m.end, unix.MADV_DONTNEED) // what starting up has touched
	}
}

type mapping struct{ start, end uintptr }

// readOnlyMappingsOfBinary leaves out any with a page that differs from the file, as after a
// relocation or a debugger's breakpoint: dropping that page would undo the change.
func readOnlyMappingsOfBinary() (found []mapping) {
	path, err := os.Executable()
	if err != nil {
		return nil // an empty path would match every anonymous mapping
	}
	maps, _ := os.ReadFile("/proc/self/smaps")
	var m mapping
	for line := range strings.Lines(string(maps)) {
		switch fields := strings.Fields(line); {
		case strings.HasSuffix(line, " "+path+"\n") && !strings.Contains(fields[1], "w"):
			_, _ = fmt.Sscanf(fields[0], "%x-%x", &m.start, &m.end)
		case fields[0] == "Anonymous:":
			if m.end > m.start && fields[1] == "0" {
				found = append(found, m)
			}
			m = mapping{}
		}
	}
	return found
}

func advise(start, end uintptr, advice int) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, uintptr(advice))
}
