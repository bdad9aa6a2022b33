package harness

import (
	"fmt"
	"os/exec"
)

// SmallDisk mounts a tmpfs of so many MiB in a namespace of its own, and returns the way to it.
// It needs Linux, and the right to make user namespaces.
func SmallDisk(t T, mib int) string {
	t.Helper()
	command := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-ec",
		fmt.Sprintf(`mount -t tmpfs -o size=%dm tmpfs "$0"; cd "$0"; echo mounted >&2; exec cat`, mib), t.TempDir())
	// The mount lasts as long as cat does, which is until this pipe closes.
	if _, err := command.StdinPipe(); err != nil {
		t.Fatalf("%v", err)
	}
	holder := Spawn(t, command)
	holder.AwaitLog("mounted")
	return fmt.Sprintf("/proc/%d/cwd", holder.PID())
}
