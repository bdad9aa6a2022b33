//go:build !linux

package cli

func keepResidentSetSmall() {}
