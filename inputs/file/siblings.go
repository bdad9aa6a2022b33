package file

import (
	"cmp"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/inputs/file/internal/glob"
)

// sibling is a file that is named as a rotation of a source's target.
type sibling struct {
	fileInfo
	path string
	name rotationName
	// written is when its content was last written, as far as can be told. See estimateWrites.
	written int64
}

// listing is the names in a folder.
type listing struct {
	names    []string // sorted
	taken    int64    // when it was begun, less clockSlack, in Unix nanoseconds
	modified int64    // of the folder, or 0 if that was too recent to show a further change
	inodes   map[inode]string
}

// listings finds the files that are beside a source. It lists a folder once for all the sources that are looked at
// together, so it must be told to forget before the tracker waits.
type listings struct {
	byFolder map[string]*listing
}

func (ls *listings) forget() { clear(ls.byFolder) }

// list returns a folder's names. Unless they must be fresh, those of a moment ago will do.
func (ls *listings) list(folder string, fresh bool) *listing {
	l := ls.byFolder[folder]
	if l != nil && !fresh {
		return l
	}
	info, _ := statPath(folder) // a folder that has gone has no names
	if l != nil && l.modified != 0 && l.modified == info.modified {
		return l
	}
	l = &listing{taken: time.Now().Add(-clockSlack).UnixNano()}
	if time.Since(time.Unix(0, info.modified)).Abs() > clockSlack {
		l.modified = info.modified
	}
	_ = glob.Entries(folder, func(entries []fs.DirEntry) { // the search reports a folder that cannot be listed
		for _, entry := range entries {
			l.names = append(l.names, entry.Name())
		}
	})
	slices.Sort(l.names)
	ls.byFolder[folder] = l
	return l
}

// listedSince reports whether a source's folder was listed after the last change to the file at its path. Only then
// does the listing have every rotation that came before that file's content.
func (ls *listings) listedSince(s *source, f *file) bool {
	l := ls.byFolder[filepath.Dir(s.target)]
	return f != nil && l != nil && l.taken > max(f.Modified, f.Born)
}

// siblings returns the files that may be rotations of a source.
//
// A rotation may be under way. It moves app.log.1 up to app.log.2, and replaces a file with its .gz. Looking at
// the names in that same direction, and one past each number, may see a file twice but misses none.
func (ls *listings) siblings(s *source, fresh bool) []sibling {
	folder, base := filepath.Split(s.target)
	stem := strings.TrimSuffix(base, filepath.Ext(base))
	listed := ls.list(filepath.Dir(s.target), fresh).names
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
			if path == s.target {
				continue
			}
			if info, err := statPath(path); err == nil && info.regular {
				found = append(found, sibling{fileInfo: info, path: path, name: parseRotationName(base, name), written: info.modified})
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
	placeEmpty(found, s.lastWrite())
	estimateWrites(found, s.lastWrite())
	return found
}

// findInode returns the file in a record's folder that has its inode, under whatever name, if there is one.
func (ls *listings) findInode(f *file) []sibling {
	folder := filepath.Dir(f.location)
	l := ls.list(folder, false)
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
		return []sibling{{fileInfo: info, path: path, written: info.modified}}
	}
	return nil
}

// sortByAge puts the oldest first. Of two with one time, that is the one with the earlier date or the higher number.
func sortByAge(siblings []sibling) {
	slices.Reverse(siblings)
	slices.SortStableFunc(siblings, func(a, b sibling) int {
		return cmp.Or(cmp.Compare(a.written, b.written), strings.Compare(a.name.date, b.name.date))
	})
}

// bornBefore reports whether a sibling is known to have been made before a time of birth. That of a compressed file
// is the time of its compression, and says nothing.
func (other sibling) bornBefore(born int64) bool {
	return other.born != 0 && other.born < born && !isGzipName(other.path)
}

// bornAfter reports whether a sibling is known to have been made after a time of birth.
func (other sibling) bornAfter(born int64) bool {
	return born != 0 && other.born > born && !isGzipName(other.path)
}

// placeEmpty corrects the times of empty siblings. Such a file has the time at which it was made, although its writer
// may have gone on with the one before it, and may yet turn to it. Files from before since are leftovers.
func placeEmpty(siblings []sibling, since int64) {
	for i := range siblings {
		empty := &siblings[i]
		if empty.size > 0 || empty.modified < since {
			continue
		}
		for _, other := range siblings {
			if other.bornBefore(empty.born) {
				empty.written = max(empty.written, other.written+1)
			}
		}
	}
}

// estimateWrites corrects the times of compressed siblings. The kubelet and others give such a file the time at
// which they compress it, which can be after the last write to the next rotation. So it is taken to be older than
// each rotation that is later by its name. Files from before since are leftovers, and say nothing.
func estimateWrites(siblings []sibling, since int64) {
	byScheme := map[scheme][]*sibling{}
	for i := range siblings {
		other := &siblings[i]
		isOrdered := other.name.counted || other.name.date != ""
		if isOrdered && other.modified >= since {
			byScheme[other.name.scheme] = append(byScheme[other.name.scheme], other)
		}
	}
	for _, rotations := range byScheme {
		slices.SortFunc(rotations, newestNameFirst)
		limit := int64(math.MaxInt64)
		for _, other := range rotations {
			compressed := isGzipName(other.path)
			switch {
			case compressed && other.written >= limit:
				limit--
				other.written = limit
			case compressed && other.name.counted: // some programs count upwards, and compress every rotation
			default:
				limit = min(limit, other.written)
			}
		}
	}
}

// newestNameFirst orders the rotations of one scheme: the latest date first, or the lowest count.
func newestNameFirst(a, b *sibling) int {
	if a.name.counted {
		return cmp.Or(len(a.name.digits)-len(b.name.digits), strings.Compare(a.name.digits, b.name.digits))
	}
	return cmp.Or(strings.Compare(b.name.date, a.name.date), cmp.Compare(b.modified, a.modified))
}
