package process

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// confine has the kernel enforce what a plugin is otherwise trusted to do.
//
// The lifeline's far end is put in signal-driven mode, with SIGKILL as the signal and the plugin's
// group as its owner. Nothing is ever written, so the signal comes only when our end closes. Unlike
// a parent-death signal, it reaches the plugin's children too, and does not depend on a thread.
func confine(pid int, lifeline *os.File) {
	fd := lifeline.Fd()
	if _, err := unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGKILL)); err == nil {
		_, _ = unix.FcntlInt(fd, unix.F_SETOWN, -pid)
		_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
	}
	// If a container runs out of memory, a plugin's death costs less than the daemon's.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("1000"), 0)
}

// residentSize sums over a process and its descendants. One that has gone counts as nothing.
func residentSize(pid int) int64 {
	var size, pages int64
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	total := pages * int64(os.Getpagesize())
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		for field := range strings.FieldsSeq(string(children)) {
			if child, err := strconv.Atoi(field); err == nil {
				total += residentSize(child)
			}
		}
	}
	return total
}
