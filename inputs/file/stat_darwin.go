package file

import "golang.org/x/sys/unix"

func statPath(path string) (fileInfo, error) {
	var s unix.Stat_t
	err := unix.Stat(path, &s)
	return infoOf(&s, s.Btim.Nano()), err
}

func statDescriptor(fd int) (fileInfo, error) {
	var s unix.Stat_t
	err := unix.Fstat(fd, &s)
	return infoOf(&s, s.Btim.Nano()), err
}

// currentPath returns nothing, so a renamed file is looked for by its inode.
func currentPath(int) string { return "" }
