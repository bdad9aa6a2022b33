package file

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// sincedb is the positions that Logstash saved, by inode number.
type sincedb map[uint64][]sincedbEntry

type sincedbEntry struct {
	device uint64
	offset int64
	path   string // empty in old files
}

// readSincedb reads the first of the files that exists.
func readSincedb(paths []string, logger *slog.Logger) (sincedb, error) {
	for _, path := range paths {
		file, err := os.Open(path)
		if isAbsent(err) {
			continue
		}
		var db sincedb
		if err == nil {
			db, err = parseSincedb(file, logger)
			_ = file.Close() // it was only read
		}
		if errors.Is(err, fs.ErrPermission) && len(paths) > 1 { // it is only one of the usual places
			logger.Warn("no permission to read one of the usual places for Logstash's file positions (sincedb), so it is skipped", "sincedb", path, "error", err)
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("Logstash's positions cannot be read, and starting without them would repeat or skip lines: %w", err) //nolint:staticcheck // it is a name
		}
		logger.Info("starting from Logstash's positions", "sincedb", path, "files", len(db))
		return db, nil
	}
	return nil, nil
}

// parseSincedb reads lines of an inode, a device's major and minor numbers, an offset, and maybe a time and a path.
func parseSincedb(file *os.File, logger *slog.Logger) (sincedb, error) {
	db := sincedb{}
	scanner := bufio.NewScanner(file)
	for scanner.Scan() {
		line := strings.TrimSpace(strings.TrimPrefix(scanner.Text(), "\uFEFF"))
		if line == "" {
			continue
		}
		var parts [6]string
		copy(parts[:], strings.SplitN(line, " ", len(parts)))
		number, numberErr := strconv.ParseUint(parts[0], 10, 64)
		major, majorErr := strconv.ParseUint(parts[1], 10, 32)
		minor, minorErr := strconv.ParseUint(parts[2], 10, 32)
		offset, offsetErr := strconv.ParseUint(parts[3], 10, 63)
		if errors.Join(numberErr, majorErr, minorErr, offsetErr) != nil {
			logger.Warn("a line of the sincedb is not a file position, and is skipped", "sincedb", file.Name(), "line", line)
			continue
		}
		db[number] = append(db[number], sincedbEntry{unix.Mkdev(uint32(major), uint32(minor)), int64(offset), parts[5]})
	}
	return db, scanner.Err()
}

// offset returns how far Logstash had read a file. One that has shrunk since starts again.
func (db sincedb) offset(f *file, path string) (offset int64, found bool) {
	for _, entry := range db[f.Inode] {
		// JRuby does not always report the device as the kernel numbers it, so the path may vouch for it.
		if entry.device != f.Device && entry.path != "" && entry.path != path && !isRotationOf(entry.path, path) {
			continue
		}
		if entry.offset > f.Size && !f.Compressed {
			return 0, true
		}
		return entry.offset, true
	}
	return 0, false
}
