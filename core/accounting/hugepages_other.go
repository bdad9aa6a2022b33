//go:build !linux

package accounting

func avoidHugePages([]byte) {}
