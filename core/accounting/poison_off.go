//go:build !poison

package accounting

func poison([]byte) {}
