//go:build !amd64

package event

func prefetch([]byte) {}
