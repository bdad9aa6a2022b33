//go:build !amd64

package event

func copyEscaped(dst, text []byte) int { return copyEscapedByWords(dst, text) }
