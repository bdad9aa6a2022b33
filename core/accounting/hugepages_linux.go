package accounting

import "golang.org/x/sys/unix"

// avoidHugePages keeps a slab's resident size to the pages that are used. Neighbouring slabs merge
// into one mapping, which the kernel could otherwise back with 2 MiB pages.
func avoidHugePages(slab []byte) {
	_ = unix.Madvise(slab, unix.MADV_NOHUGEPAGE) // it fails only on a kernel without them
}
