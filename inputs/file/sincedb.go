package file

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// sincedb is the positions that Logstash saved.
type sincedb struct {
	byNumber map[uint64][]*sincedbEntry // of the inode
	byPath   map[string]*sincedbEntry   // the latest of each path
	// stopped is the last time at which Logstash is known to have run. Times are Unix nanoseconds.
	stopped int64
}

type sincedbEntry struct {
	inode
	offset int64
	active int64  // when Logstash last found or read the file
	path   string // empty in old files, and for some files that Logstash saw rotated
	used   bool   // the import has dealt with it
}

// readSincedb reads the first of the files that exists. It returns nil if none does.
func readSincedb(paths []string, logger *slog.Logger) (*sincedb, error) {
	for _, path := range paths {
		file, err := os.Open(path)
		if isAbsent(err) {
			continue
		}
		var db *sincedb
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
		logger.Info("starting from Logstash's positions", "sincedb", path, "files", len(db.byNumber))
		return db, nil
	}
	return nil, nil
}

// parseSincedb reads a line for each file. The time of the sincedb itself stands in only where its lines have
// none, since copying it may change that.
func parseSincedb(file *os.File, logger *slog.Logger) (*sincedb, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	saved := info.ModTime().UnixNano()
	db := &sincedb{byNumber: map[uint64][]*sincedbEntry{}, byPath: map[string]*sincedbEntry{}}
	scanner := bufio.NewScanner(file)
	for scanner.Scan() {
		line := strings.TrimSpace(strings.TrimPrefix(scanner.Text(), "\uFEFF"))
		if line == "" {
			continue
		}
		entry, err := parseSincedbEntry(line)
		if err != nil {
			logger.Warn("a line of the sincedb is not a file position, and is skipped", "sincedb", file.Name(), "line", line)
			continue
		}
		entry.active = cmp.Or(entry.active, saved)
		db.add(entry)
	}
	db.stopped = cmp.Or(db.stopped, saved)
	return db, scanner.Err()
}

// parseSincedbEntry reads an inode, a device's major and minor numbers, an offset, and maybe a time and a path.
func parseSincedbEntry(line string) (*sincedbEntry, error) {
	var parts [6]string
	copy(parts[:], strings.SplitN(line, " ", len(parts)))
	number, numberErr := strconv.ParseUint(parts[0], 10, 64)
	major, majorErr := strconv.ParseUint(parts[1], 10, 32)
	minor, minorErr := strconv.ParseUint(parts[2], 10, 32)
	offset, offsetErr := strconv.ParseUint(parts[3], 10, 63)
	if err := errors.Join(numberErr, majorErr, minorErr, offsetErr); err != nil {
		return nil, err
	}
	entry := &sincedbEntry{inode: inode{unix.Mkdev(uint32(major), uint32(minor)), number}, offset: int64(offset), path: parts[5]}
	if sinceEpoch, err := time.ParseDuration(parts[4] + "s"); err == nil {
		entry.active = max(sinceEpoch.Nanoseconds(), 0)
	}
	return entry, nil
}

func (db *sincedb) add(entry *sincedbEntry) {
	db.byNumber[entry.number] = append(db.byNumber[entry.number], entry)
	db.stopped = max(db.stopped, entry.active)
	latest := db.byPath[entry.path]
	if entry.path != "" && (latest == nil || entry.active >= latest.active) {
		db.byPath[entry.path] = entry
	}
}

// entryOf returns the unused entry of a file that is at a path or was rotated from it, or nil.
func (db *sincedb) entryOf(info fileInfo, path string) *sincedbEntry {
	for _, entry := range db.byNumber[info.number] {
		// JRuby does not always report the device as the kernel numbers it, so the folder may vouch for it.
		onDevice := entry.device == info.device || entry.path == "" || filepath.Dir(entry.path) == filepath.Dir(path)
		reused := info.born > entry.active
		if onDevice && !reused && !entry.used {
			return entry
		}
	}
	return nil
}
