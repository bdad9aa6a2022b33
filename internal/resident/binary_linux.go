package resident

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// mapping is a range of addresses that holds part of the binary's file.
type mapping struct {
	start, end uintptr
	// pristine says that it is read-only and that no page differs from the file, as one does after a
	// relocation or a debugger's breakpoint.
	pristine bool
}

// binaryMappings is read once, because striping turns a few mappings into thousands.
var binaryMappings = sync.OnceValue(readBinaryMappings)

// Binary returns how many bytes of the running binary can become resident, or 0 without /proc.
func Binary() int64 {
	var size int64
	for _, m := range binaryMappings() {
		size += int64(m.end - m.start)
	}
	return size
}

// stripeBinary keeps the parts of the binary that never run from becoming resident. A page fault maps
// all of a large page-cache folio, but stops at the edge of a mapping, and neighbouring ranges with
// different advice are separate mappings.
//
// The soak needs it at 64 MiB: stripes of a page keep 20 MiB of a 36 MiB binary resident, and of two pages 23.
func stripeBinary() {
	stripe := uintptr(os.Getpagesize())
	for _, m := range binaryMappings() {
		for at := m.start; m.pristine && at < m.end; at += 2 * stripe {
			advise(at, min(at+stripe, m.end), unix.MADV_RANDOM)
		}
	}
}

// DropBinary gives back the binary's resident pages. Those that are still in use come back from the page
// cache, so what stays away is code that runs only once, such as that which reads a config.
func DropBinary() {
	for _, m := range binaryMappings() {
		if m.pristine { // dropping a changed page would undo the change
			advise(m.start, m.end, unix.MADV_DONTNEED)
		}
	}
}

func readBinaryMappings() []mapping {
	path, err := os.Executable()
	if err != nil {
		return nil // an empty path would match every anonymous mapping
	}
	smaps, _ := os.ReadFile("/proc/self/smaps")
	var found []mapping
	var current *mapping
	for line := range strings.Lines(string(smaps)) {
		fields := strings.Fields(line)
		switch {
		case strings.HasSuffix(line, " "+path+"\n"):
			current = &mapping{pristine: !strings.Contains(fields[1], "w")}
			_, _ = fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end)
		case fields[0] == "Anonymous:" && current != nil:
			current.pristine = current.pristine && fields[1] == "0"
			found = append(found, *current)
			current = nil
		}
	}
	return found
}

func advise(start, end uintptr, advice int) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, uintptr(advice))
}
