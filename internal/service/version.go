package service

import (
	"runtime/debug"
	"slices"
)

const module = "github.com/pipeline/pipeline"

// version is set by the linker in a release; see packaging/dist.sh.
var version string

// Version returns this module's version, also when another module has built the program.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range slices.Concat([]*debug.Module{&info.Main}, info.Deps) {
			if m.Path == module && m.Replace == nil && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
