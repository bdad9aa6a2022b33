//go:build !amd64

package event

func (*tree) openPlainMembers(_ []byte, i int, _ *keySketch) int { return i }
