package grok

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/pipeline/pipeline/internal/edit"
)

// file is a file of patterns, with a name and a definition on each line.
type file struct {
	definitions definitions
	info        os.FileInfo
	size        int   // in memory
	fault       error // its first malformed line, which Logstash overlooks
}

// Read adds the patterns of a file, or of the files in a folder whose names fit a glob and do not begin
// with a dot. In a Logstash config the path may be a glob itself, and need not lead to anything.
func (l *Library) Read(path, glob string) error {
	paths, err := l.find(path, glob)
	if err != nil {
		return err
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if info.IsDir() {
			continue
		}
		f, err := readFileOnce(path, info)
		if err != nil {
			return err
		}
		if f.fault != nil && !l.logstash {
			return f.fault
		}
		l.files = append(l.files, f)
	}
	return nil
}

func (l *Library) find(path, glob string) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil && l.logstash:
		return matching(string(filepath.Separator), path), nil
	case err != nil:
		return nil, err
	case !info.IsDir():
		return []string{path}, nil
	}
	_, err = os.ReadDir(path) // a glob would pass over a folder that cannot be read
	return matching(path, glob), err
}

// matching returns the paths below dir that fit a glob. As in Ruby, a wildcard does not match a leading
// dot, ** stands for any number of folders, and {a,b} for either.
func matching(dir, glob string) (paths []string) {
	before, inside, opened := strings.Cut(glob, "{")
	if choices, after, closed := strings.Cut(inside, "}"); opened && closed {
		for choice := range strings.SplitSeq(choices, ",") {
			paths = append(paths, matching(dir, before+choice+after)...)
		}
		return paths
	}
	first, rest, more := strings.Cut(glob, "/")
	if more && !strings.ContainsAny(first, "*?[") {
		return matching(filepath.Join(dir, first), rest)
	}
	if more && first == "**" {
		paths = matching(dir, rest)
	}
	entries, _ := os.ReadDir(dir) // what is not a folder has no matches
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch fits, _ := filepath.Match(first, entry.Name()); {
		case !fits, entry.Name()[0] == '.' && first[0] != '.':
		case !more:
			paths = append(paths, path)
		case first != "**":
			paths = append(paths, matching(path, rest)...)
		case entry.IsDir():
			paths = append(paths, matching(path, glob)...)
		}
	}
	return paths
}

// files is global so that a thousand filters that name one file read it and hold it once.
var files struct {
	sync.Mutex
	byPath map[string]weak.Pointer[file]
}

func readFileOnce(path string, info os.FileInfo) (*file, error) {
	files.Lock()
	defer files.Unlock()
	f := files.byPath[path].Value()
	if f != nil && os.SameFile(f.info, info) && f.info.ModTime().Equal(info.ModTime()) && f.info.Size() == info.Size() {
		return f, nil
	}
	// A file that has just been written may be written again before the clock that stamps it ticks.
	const clockTick = 20 * time.Millisecond
	settled := time.Since(info.ModTime()).Abs() > clockTick
	text, err := edit.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f = parseFile(path, string(text))
	f.info = info
	if files.byPath == nil {
		files.byPath = map[string]weak.Pointer[file]{}
	}
	maps.DeleteFunc(files.byPath, func(_ string, f weak.Pointer[file]) bool { return f.Value() == nil })
	if settled {
		files.byPath[path] = weak.Make(f)
	}
	return f, nil
}

func parseFile(path, text string) *file {
	const blanks, entrySize = " \t\v\f", 64
	f := &file{definitions: definitions{}}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimLeft(strings.TrimSuffix(line, "\r"), blanks)
		if line == "" || line[0] == '#' {
			continue
		}
		name := line[:strings.IndexAny(line+" ", blanks)]
		definition := strings.TrimLeft(line[len(name):], blanks)
		f.definitions[name] = definition
		if f.fault == nil && (leadingName(name) != name || definition == "") {
			f.fault = fmt.Errorf("%s:%d: write a name of letters, digits and underscores, a space, and a pattern", path, i+1)
		}
	}
	f.size = len(text) + entrySize*len(f.definitions)
	return f
}
