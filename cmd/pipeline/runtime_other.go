//go:build !linux

package main

func keepResidentSetSmall() {}
