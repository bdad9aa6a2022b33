//go:build !linux

package process

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// confine can do nothing here: the plugin is trusted to exit when its lifeline ends.
func confine(int, *os.File) {}

// residentSize sums over a process group. Without cgo, only ps can tell.
func residentSize(pid int) int64 {
	var total int64
	sizes, _ := exec.Command("ps", "-o", "rss=", "-g", strconv.Itoa(pid)).Output()
	for field := range strings.FieldsSeq(string(sizes)) {
		kibibytes, _ := strconv.ParseInt(field, 10, 64)
		total += kibibytes << 10
	}
	return total
}
