// Package gobuild has tests compile as `make build` does. Such builds also share their compiled packages,
// which saves minutes.
package gobuild

import (
	"os"
	"os/exec"
	"strings"
	"sync"
)

// userFlags may come from the environment or from `go env -w`.
var userFlags = sync.OnceValue(func() string {
	flags, _ := exec.Command("go", "env", "GOFLAGS").Output() // if go cannot run, the build will say so
	return strings.TrimSpace(string(flags))
})

// Env returns the environment for the go command.
func Env() []string {
	return append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS="+userFlags()+" -trimpath")
}
