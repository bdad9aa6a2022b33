package file

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func statPath(path string) (fileInfo, error) { return statx(unix.AT_FDCWD, path, 0) }

func statDescriptor(fd int) (fileInfo, error) { return statx(fd, "", unix.AT_EMPTY_PATH) }

func statx(dir int, path string, flags int) (fileInfo, error) {
	var s unix.Statx_t
	err := unix.Statx(dir, path, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &s)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // an old kernel, or an old container runtime
		var old unix.Stat_t
		err = unix.Fstatat(dir, path, &old, flags)
		return infoOf(&old, 0), err
	}
	info := fileInfo{
		inode:    inode{unix.Mkdev(s.Dev_major, s.Dev_minor), s.Ino},
		size:     int64(s.Size),
		modified: s.Mtime.Sec*1e9 + int64(s.Mtime.Nsec),
		regular:  s.Mode&unix.S_IFMT == unix.S_IFREG,
		deleted:  s.Nlink == 0,
	}
	if s.Mask&unix.STATX_BTIME != 0 {
		info.born = s.Btime.Sec*1e9 + int64(s.Btime.Nsec)
	}
	return info, err
}

// currentPath returns the name that an open file has now, or nothing.
func currentPath(fd int) string {
	path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	return path
}
