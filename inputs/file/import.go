package file

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/inputs/file/internal/glob"
	"github.com/pipeline/pipeline/inputs/file/internal/positions"
)

// discoveryGap is how long a new file may have existed without Logstash finding it, by default.
const discoveryGap = 15 * time.Second

// imported is what the first start takes over from Logstash. The zero value is that of a start with no sincedb.
type imported struct {
	// offsets has the files that are where Logstash left them. The first search admits those.
	offsets map[inode]int64
	// records are for the paths that have been rotated. They are restored as saved ones are, which also finds the
	// rotations that came after them.
	records []positions.Record
	// searched is a time before which Logstash had found every file.
	searched int64
}

// isNew reports whether a file appeared after Logstash's last search, or may have.
func (i *imported) isNew(info fileInfo) bool {
	_, known := i.offsets[info.inode]
	return i.searched != 0 && !known && cmp.Or(info.born, info.modified) > i.searched
}

// importer finds the files that a sincedb's positions belong to. An entry has no hash of any content, so it goes by
// inodes, by times, and by whether a line ends at the position. Each entry and each file is used once. Where two files
// fit an entry, the older gets it, since that repeats lines and the other choice would skip some.
type importer struct {
	config    *config
	logger    *slog.Logger
	openFiles *openFiles
	listings  *listings
	inspector *inspector
	losses    *losses

	db        *sincedb
	delimiter []byte
	matched   map[uint64]sibling // the files that the patterns match, by the inode's number
	taken     map[inode]bool     // the files that have been given an entry
	rotations map[string]bool    // the names of rotations of the paths so far
	result    imported
}

// importSincedb reads Logstash's positions, if there are any.
func (t *tracker) importSincedb() (imported, error) {
	db, err := readSincedb(t.config.logstash.Sincedbs, t.env.Log)
	if db == nil {
		return imported{}, err
	}
	im := &importer{
		config: t.config, logger: t.env.Log, openFiles: t.openFiles, listings: t.listings, inspector: t.inspector,
		losses: t.losses, db: db, delimiter: t.format.Delimiter(nil),
		matched: map[uint64]sibling{}, taken: map[inode]bool{}, rotations: map[string]bool{},
		result: imported{offsets: map[inode]int64{}, searched: db.stopped - int64(discoveryGap)},
	}
	for _, path := range im.findPaths() {
		im.importPath(path)
	}
	return im.result, nil
}

// findPaths returns the paths that match, now or in the sincedb. A log comes before its rotations, whose names are longer.
func (im *importer) findPaths() []string {
	paths := slices.Collect(maps.Keys(im.db.byPath))
	for _, pattern := range im.config.paths {
		pattern.Walk(glob.Visitor{
			Folder: func(string) {},
			Error:  func(error) {}, // the search reports it
			File: func(path string) {
				paths = append(paths, path)
				if info, err := statPath(path); err == nil {
					im.matched[info.number] = sibling{fileInfo: info, path: targetOf(path)}
				}
			},
		})
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return !im.config.isWanted(path) || isGzipName(path) && !im.config.readMode()
	})
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return slices.Compact(paths)
}

// importPath finds the files that Logstash was reading at a path.
func (im *importer) importPath(path string) {
	s := &source{path: path, target: targetOf(path)}
	current, _, err := im.inspector.inspect(s.target)
	if err != nil && !isAbsent(err) && !im.isReplaced(path) {
		return // the search reports it, and it is read from its beginning once it can be
	}
	if current != nil {
		defer im.openFiles.close(current)
		if im.taken[current.inode()] {
			current = nil
		}
	}
	entry, inPlace := im.entryAt(path, current)
	if entry != nil {
		entry.used = true
		s.seen = entry.active
	}
	siblings := im.listings.siblings(s, false)
	sortByAge(siblings)
	files := im.takeEarlier(s, siblings, entry != nil)

	var last *file
	switch {
	case inPlace:
		last = im.findInPlace(s, current, siblings, entry)
	case entry != nil:
		last = im.findMoved(s, siblings, entry)
	case len(files) == 0 && current != nil:
		im.startUnknown(path, current)
	}
	switch {
	case last != nil && last == current && len(files) == 0:
		im.result.offsets[current.inode()] = entry.offset
	case last != nil:
		files = append(files, last)
	case entry == nil:
	case current == nil && len(siblings) == 0:
		im.losses.addMissing(missingFile(s, entry))
	default:
		files = append(files, missingFile(s, entry))
	}
	for _, f := range files {
		f.Serial = uint64(len(im.result.records) + 1)
		f.Rotated = f != current
		im.result.records = append(im.result.records, positions.Record{File: f.File, Path: path, Location: f.location})
	}
}

// isReplaced reports whether the file at a path is known not to be one that Logstash read.
func (im *importer) isReplaced(path string) bool {
	info, err := statPath(path)
	return err == nil && im.db.entryOf(info, path) == nil
}

// entryAt returns the entry of the last file that Logstash read at a path, or nil. inPlace says that current has its inode.
func (im *importer) entryAt(path string, current *file) (_ *sincedbEntry, inPlace bool) {
	if current != nil {
		if entry := im.db.entryOf(current.info(), path); entry != nil {
			return entry, true
		}
	}
	if entry := im.db.byPath[path]; entry != nil && !entry.used && !im.rotations[path] {
		return entry, false
	}
	return nil, false
}

// takeEarlier returns the rotations of a source that have entries of their own. If a later file is known too, it
// leaves out those that there is no reason to follow.
func (im *importer) takeEarlier(s *source, siblings []sibling, hasLater bool) (files []*file) {
	for _, other := range siblings {
		isRotation := hasRotationSuffix(s.target, other.path) && !im.config.readMode()
		if isRotation {
			im.rotations[other.path] = true
		}
		entry := im.db.entryOf(other.fileInfo, s.path)
		if entry == nil || isGzipName(other.path) {
			continue
		}
		wanted := im.config.isWanted(other.path)
		belongs := isRotation || entry.path == s.path || entry.path == "" && !wanted
		done := hasLater && !wanted && other.size == entry.offset
		if !belongs || done {
			continue
		}
		if f := im.take(other, entry); f != nil {
			entry.used = true
			files = append(files, f)
		}
	}
	return files
}

// startUnknown is for a file that has no entry. Unless it is new, start applies to it.
func (im *importer) startUnknown(path string, f *file) {
	switch {
	case im.db.byPath[path] != nil && !im.rotations[path]: // it has replaced one that was moved
		im.result.offsets[f.inode()] = 0
	case f.Modified > im.db.stopped && !im.result.isNew(f.info()) && im.config.startsAtEnd():
		im.losses.addGap("the sincedb has no position for a file that was written after Logstash stopped; it starts at its end, so those lines are skipped",
			"path", path)
	}
}

// missingFile returns the record of an entry whose file is nowhere to be found.
func missingFile(s *source, entry *sincedbEntry) *file {
	f := &file{source: s, location: s.target, fd: closed, restored: true}
	f.Offset = entry.offset
	f.Size = entry.offset
	f.Modified = entry.active
	return f
}
