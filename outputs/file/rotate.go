package file

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// rotatedLayout goes before the extension. It sorts by age, and ahead of the live file's dot.
const rotatedLayout = "-20060102T150405.000000Z"

// rotate renames a full file, and deletes the oldest of those before it beyond keep, unless that is
// 0. The folder is synced when the next file is made.
func rotate(path string, keep int, logger *slog.Logger) error {
	extension := filepath.Ext(path)
	stem := strings.TrimSuffix(path, extension)
	var target string
	for at := time.Now().UTC(); ; at = at.Add(time.Microsecond) {
		target = stem + at.Format(rotatedLayout) + extension
		if _, err := os.Lstat(target); err != nil {
			break
		}
	}
	if err := os.Rename(path, target); err != nil || keep == 0 {
		return err
	}
	if err := prune(stem, extension, keep); err != nil {
		logger.Warn("cannot delete old rotated files", "path", path, "error", err)
	}
	return nil
}

func prune(stem, extension string, keep int) error {
	dir, prefix := filepath.Split(stem)
	folder, err := os.Open(filepath.Clean(dir))
	if err != nil {
		return err
	}
	defer folder.Close()
	var rotated []string
	for err == nil {
		var names []string
		names, err = folder.Readdirnames(256)
		for _, name := range names {
			stamp, starts := strings.CutPrefix(name, prefix)
			stamp, ends := strings.CutSuffix(stamp, extension)
			if _, other := time.Parse(rotatedLayout, stamp); starts && ends && other == nil {
				rotated = append(rotated, name)
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	slices.Sort(rotated)
	var errs []error
	for _, name := range rotated[:max(len(rotated)-keep, 0)] {
		errs = append(errs, os.Remove(filepath.Join(dir, name)))
	}
	return errors.Join(errs...)
}
