package glob

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Visitor is told what a walk finds.
type Visitor struct {
	// Folder is called before a folder is searched, if a file that appears in it could change the result.
	Folder func(path string)
	// File is called for each match that is not plainly a folder. It may be called twice for one.
	File func(path string)
	// Error is called for a folder that exists and cannot be searched.
	Error func(err error)
}

// Walk finds the files of a pattern. It returns how many names it looked at, which is its cost.
func (p Pattern) Walk(v Visitor) (names int) {
	for _, parts := range p.alternatives {
		w := walk{Visitor: v, linked: map[string]bool{}}
		w.search("/", parts)
		names += w.names
	}
	return names
}

type walk struct {
	Visitor
	names  int
	linked map[string]bool // the folders that `**` has entered through a link, which may form a loop
}

func (w *walk) search(folder string, parts []string) {
	if len(parts) == 0 {
		return
	}
	if !strings.ContainsAny(parts[0], `*?[`) {
		w.searchName(folder, parts)
		return
	}
	w.Folder(folder)
	err := Entries(folder, func(entries []fs.DirEntry) { w.searchEntries(folder, entries, parts) })
	w.report(err)
}

// searchName takes a step that has no wildcard, and so needs no leave to list the folder.
func (w *walk) searchName(folder string, parts []string) {
	path := filepath.Join(folder, unquote(parts[0]))
	w.names++
	info, err := os.Lstat(path)
	if err != nil || len(parts) == 1 || info.Mode()&fs.ModeSymlink != 0 {
		w.Folder(folder)
		info, err = os.Lstat(path) // it may have appeared just before the folder was watched
	}
	if err != nil {
		w.report(err)
		return
	}
	w.enter(path, info.Mode(), parts[1:])
}

func (w *walk) searchEntries(folder string, entries []fs.DirEntry, parts []string) {
	w.names += len(entries)
	here := parts
	if parts[0] == anyFolders {
		here = parts[1:]
	}
	for _, entry := range entries {
		matched, _ := filepath.Match(here[0], entry.Name()) // Compile has checked it
		if matched && (entry.Name()[0] != '.' || here[0][0] == '.') {
			w.enter(filepath.Join(folder, entry.Name()), entry.Type(), here[1:])
		}
	}
	if parts[0] != anyFolders {
		return
	}
	for _, entry := range entries {
		if entry.Name()[0] == '.' || entry.Type().IsRegular() {
			continue
		}
		if path := filepath.Join(folder, entry.Name()); entry.IsDir() || w.isNewLinkedFolder(path) {
			w.search(path, parts)
		}
	}
}

func (w *walk) enter(path string, mode fs.FileMode, rest []string) {
	switch {
	case len(rest) == 0 && !mode.IsDir():
		w.File(path)
	case mode.IsDir() || mode&fs.ModeSymlink != 0:
		w.search(path, rest)
	}
}

func (w *walk) isNewLinkedFolder(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return false
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil || w.linked[target] {
		return false
	}
	w.linked[target] = true
	return true
}

func (w *walk) report(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		w.Error(err)
	}
}

func unquote(part string) string {
	var name []byte
	for i := 0; i < len(part); i++ {
		if part[i] == '\\' {
			i++ // Compile has checked that a character follows
		}
		name = append(name, part[i])
	}
	return string(name)
}

// Entries lists a folder a part at a time, so that one of any size takes little memory.
func Entries(folder string, visit func([]fs.DirEntry)) error {
	const part = 512
	dir, err := os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	for {
		entries, err := dir.ReadDir(part)
		visit(entries)
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
