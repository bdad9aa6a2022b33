package logstash

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
)

// readFiles reads a file, the files in a folder, or those that a glob matches, in name order. It stops
// once they are larger than the parser takes.
func readFiles(path string) ([]syntax.File, error) {
	names, err := findFiles(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config %s: %w", path, err)
	}
	var files []syntax.File
	left := syntax.MaxSize + 1
	for _, name := range names {
		text, err := readText(name, left)
		if err != nil {
			return nil, fmt.Errorf("cannot read the config: %w", err)
		}
		files = append(files, syntax.File{Name: name, Text: text})
		left -= len(text)
	}
	return files, nil
}

// readText reads at most limit bytes of a file, as UTF-8 without a byte order mark.
func readText(name string, limit int) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, int64(limit)))
	return string(text), err
}

// findFiles leaves out of a folder or a glob what Logstash does: folders, hidden files, and backups
// that end in ~.
func findFiles(path string) ([]string, error) {
	patterns := alternatives(path)
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return []string{path}, nil
	} else if err == nil {
		literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path)
		patterns = []string{filepath.Join(literal, "*")}
	}
	var names []string
	for _, pattern := range patterns {
		matches, err := glob(pattern)
		if err != nil {
			return nil, err
		}
		names = append(names, matches...)
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		info, err := os.Stat(name)
		return err == nil && info.IsDir() || strings.HasPrefix(filepath.Base(name), ".") || strings.HasSuffix(name, "~")
	})
	if len(names) == 0 {
		return nil, fs.ErrNotExist
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// alternatives expands each {a,b} in a glob.
func alternatives(pattern string) []string {
	before, rest, _ := strings.Cut(pattern, "{")
	choices, after, found := strings.Cut(rest, "}")
	if !found {
		return []string{pattern}
	}
	var all []string
	for choice := range strings.SplitSeq(choices, ",") {
		all = append(all, alternatives(before+choice+after)...)
	}
	return all
}

// glob is filepath.Glob, with **/ for any number of folders.
func glob(pattern string) ([]string, error) {
	before, after, found := strings.Cut(pattern, "**/")
	if !found {
		return filepath.Glob(pattern)
	}
	var all []string
	err := filepath.WalkDir(cmp.Or(before, "."), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if strings.HasPrefix(entry.Name(), ".") && path != cmp.Or(before, ".") {
			return fs.SkipDir
		}
		matches, err := glob(filepath.Join(path, after))
		all = append(all, matches...)
		return err
	})
	return all, err
}
