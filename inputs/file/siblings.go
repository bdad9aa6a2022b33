package file

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/inputs/file/internal/glob"
)

// separators are what may stand between a log's name and a rotation's number or date.
const separators = ".-_"

// sibling is a file that is named as a rotation of a source's target.
type sibling struct {
	fileInfo
	path string
}

// listing is the names in a folder. The tracker keeps it only until it next waits.
type listing struct {
	names    []string // sorted
	modified int64    // of the folder, or 0 if that was too recent to show a further change
	inodes   map[inode]string
}

// list returns a folder's names. Unless they must be fresh, those of a moment ago will do.
func (t *tracker) list(folder string, fresh bool) *listing {
	l := t.listings[folder]
	if l != nil && !fresh {
		return l
	}
	info, _ := statPath(folder) // a folder that has gone has no names
	if l != nil && l.modified != 0 && l.modified == info.modified {
		return l
	}
	l = new(listing)
	if time.Since(time.Unix(0, info.modified)).Abs() > clockSlack {
		l.modified = info.modified
	}
	_ = glob.Entries(folder, func(entries []fs.DirEntry) { // the search reports a folder that cannot be listed
		for _, entry := range entries {
			l.names = append(l.names, entry.Name())
		}
	})
	slices.Sort(l.names)
	t.listings[folder] = l
	return l
}

// siblings returns the files that may be rotations of a source.
//
// A rotation may be under way. It moves app.log.1 up to app.log.2, and replaces a file with its .gz. Looking at
// the names in that same direction, and one past each number, may see a file twice but misses none.
func (t *tracker) siblings(s *source, fresh bool) []sibling {
	folder, base := filepath.Split(s.target)
	stem := strings.TrimSuffix(base, filepath.Ext(base))
	listed := t.list(filepath.Dir(s.target), fresh).names
	from, _ := slices.BinarySearch(listed, stem)
	var names []string
	for _, name := range listed[from:] {
		if !strings.HasPrefix(name, stem) {
			break
		}
		if !isRotationOf(base, name) {
			continue
		}
		names = append(names, strings.TrimSuffix(name, gzipSuffix))
		if n, numbered := rotationNumber(base, name); numbered {
			names = append(names, base+"."+strconv.Itoa(n+1))
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })

	var found []sibling
	probe := func(name string) bool {
		// While both exist, the compressed one is unfinished.
		for _, path := range []string{folder + name, folder + name + gzipSuffix} {
			if info, err := statPath(path); err == nil && info.regular {
				found = append(found, sibling{info, path})
				return true
			}
		}
		return false
	}
	highest := 0
	for _, name := range slices.Compact(names) {
		if n, numbered := rotationNumber(base, name); probe(name) && numbered {
			highest = n
		}
	}
	for fresh && probe(base+"."+strconv.Itoa(highest+1)) {
		highest++
	}
	return found
}

// findInode returns the file in a record's folder that has its inode, under whatever name, if there is one.
func (t *tracker) findInode(f *file) []sibling {
	folder := filepath.Dir(f.location)
	l := t.list(folder, false)
	if l.inodes == nil {
		l.inodes = map[inode]string{}
		for _, name := range l.names {
			if info, err := statPath(filepath.Join(folder, name)); err == nil {
				l.inodes[info.inode] = name
			}
		}
	}
	path := filepath.Join(folder, l.inodes[f.inode()])
	if info, err := statPath(path); err == nil && f.is(info) {
		return []sibling{{info, path}}
	}
	return nil
}

// sortByAge puts the oldest first. Of two with one time, that is the one with the higher number.
func sortByAge(siblings []sibling) {
	slices.Reverse(siblings)
	slices.SortStableFunc(siblings, func(a, b sibling) int { return cmp.Compare(a.modified, b.modified) })
}

func rotationNumber(base, name string) (n int, numbered bool) {
	digits, numbered := strings.CutPrefix(strings.TrimSuffix(name, gzipSuffix), base+".")
	n, err := strconv.Atoi(digits)
	return n, numbered && err == nil
}

// hasRotationSuffix reports whether a path is another with a number or a date added, as app.log.1 and
// app.log-20260105.gz are. Nothing but a rotation of app.log is named so.
func hasRotationSuffix(original, path string) bool {
	suffix, found := strings.CutPrefix(strings.TrimSuffix(path, gzipSuffix), original)
	return found && isNumbering(suffix)
}

// isRotationOf reports whether a path may be a rotation of another. That takes in names such as app-1.log and
// app.log.old, which may as well be logs of their own.
func isRotationOf(original, path string) bool {
	path = strings.TrimSuffix(path, gzipSuffix)
	if suffix, found := strings.CutPrefix(path, original); found {
		return len(suffix) > 1 && strings.IndexByte(separators, suffix[0]) >= 0 && !strings.Contains(suffix, "/")
	}
	extension := filepath.Ext(original)
	rest, startsAlike := strings.CutPrefix(path, strings.TrimSuffix(original, extension))
	middle, endsAlike := strings.CutSuffix(rest, extension)
	return startsAlike && endsAlike && isNumbering(middle)
}

// isNumbering reports whether text is a separator, and then a number or a date.
func isNumbering(text string) bool {
	return len(text) > 1 && strings.IndexByte(separators, text[0]) >= 0 && text[1]-'0' <= 9 &&
		strings.Trim(text, separators+"0123456789T:") == ""
}

// originalOf returns the source that a path is numbered after, as app.log.1 and app-1.log are after app.log.
func (t *tracker) originalOf(path string) *source {
	path = strings.TrimSuffix(path, gzipSuffix)
	for _, extension := range []string{"", filepath.Ext(path)} {
		stem := strings.TrimSuffix(path, extension)
		for i := len(stem) - 2; i > 0 && stem[i] != '/'; i-- {
			if !isNumbering(stem[i:]) {
				continue
			}
			if s := t.sourceAt(stem[:i] + extension); s != nil {
				return s
			}
		}
	}
	return nil
}

func (t *tracker) sourceAt(path string) *source { return cmp.Or(t.sources[path], t.byTarget[path]) }
