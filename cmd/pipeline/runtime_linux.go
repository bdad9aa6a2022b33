package main

import "golang.org/x/sys/unix"

// disableHugePages keeps the kernel from making 2 MiB resident where one page was touched.
func disableHugePages() {
	_ = unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0) // a kernel without the call has no such pages
}
