package file

import (
	"bytes"
	"path/filepath"
	"slices"
)

// findInPlace returns the file for an entry whose inode is still at its path: the copy that was made before a
// truncation, or else the current file, or nil.
func (im *importer) findInPlace(s *source, current *file, siblings []sibling, entry *sincedbEntry) *file {
	// A truncated file can grow past the position again, so that only its copies tell.
	if current.Modified > entry.active {
		copies := slices.DeleteFunc(im.possibleCopies(s, siblings), func(other sibling) bool {
			madeLater := other.modified > entry.active || other.born > entry.active && !isGzipName(other.path)
			return !madeLater || im.isBackupOf(current, other)
		})
		if len(copies) > 0 {
			return im.takeCopy(s, copies, entry)
		}
	}
	if !im.placeAtOwn(current, entry) {
		return nil
	}
	im.taken[current.inode()] = true
	return current
}

// findMoved returns the file for an entry whose inode has left its path: under another name, or as an archive, or nil.
func (im *importer) findMoved(s *source, siblings []sibling, entry *sincedbEntry) *file {
	wanted := missingFile(s, entry)
	wanted.Inode = entry.number
	folder, _ := statPath(filepath.Dir(s.target)) // a folder that has gone has no files
	wanted.Device = folder.device
	renamed := im.listings.findInode(wanted)
	if other, found := im.matched[entry.number]; found && other.device == entry.device {
		renamed = append(renamed, other)
	}
	for _, other := range renamed {
		reused := other.born > entry.active
		if reused || isGzipName(other.path) && !im.config.readMode() {
			continue
		}
		if f := im.take(other, entry); f != nil {
			return f
		}
	}
	candidates := slices.DeleteFunc(im.possibleCopies(s, siblings), func(other sibling) bool {
		return other.born != 0 && max(other.born, other.modified) <= entry.active
	})
	return im.takeCopy(s, candidates, entry)
}

// possibleCopies returns the siblings that Logstash does not know, and whose names are not those of other logs.
func (im *importer) possibleCopies(s *source, siblings []sibling) []sibling {
	return slices.DeleteFunc(slices.Clone(siblings), func(other sibling) bool {
		isOtherLog := other.name.digits == "" || isAmbiguous(s.target, other.path) && !isGzipName(other.path)
		isOwnArchive := other.path == s.target+gzipSuffix
		return isOtherLog && !isOwnArchive || im.taken[other.inode] || im.db.entryOf(other.fileInfo, s.path) != nil
	})
}

// isBackupOf reports whether a sibling only repeats the start of an open file.
func (im *importer) isBackupOf(f *file, other sibling) bool {
	backup, err := im.inspector.inspectSibling(other)
	if err != nil {
		return false
	}
	defer im.openFiles.close(backup)
	return im.inspector.startsWith(f, backup)
}

// takeCopy returns the copy of an entry's file among candidates that are sorted by age, or nil. It is the last that
// was written before the entry's time, or else the first after it. Any others are earlier or later rotations.
func (im *importer) takeCopy(s *source, candidates []sibling, entry *sincedbEntry) *file {
	later := slices.IndexFunc(candidates, func(other sibling) bool { return other.written > entry.active })
	if later < 0 {
		later = len(candidates)
	}
	for _, other := range candidates[max(later-1, 0):min(later+1, len(candidates))] {
		f, err := im.inspector.inspectSibling(other)
		if err != nil {
			continue
		}
		fits := im.placeAtLineEnd(f, entry.offset)
		im.openFiles.close(f)
		if fits {
			im.logger.Info("a file was rotated after Logstash last read it, so reading continues in the copy that fits its position",
				"path", s.path, "copy", other.path, "read_bytes", entry.offset)
			im.taken[f.inode()] = true
			return f
		}
	}
	return nil
}

// take returns the record of a sibling that has an entry's inode, or nil if it no longer fits the entry.
func (im *importer) take(other sibling, entry *sincedbEntry) *file {
	f, err := im.inspector.inspectSibling(other)
	if err != nil {
		return nil
	}
	defer im.openFiles.close(f)
	if im.taken[f.inode()] || !im.placeAtOwn(f, entry) {
		return nil
	}
	im.taken[f.inode()] = true
	return f
}

// placeAtOwn gives an open file the position of its own entry. It reports false if its content has been replaced.
func (im *importer) placeAtOwn(f *file, entry *sincedbEntry) bool {
	unchanged := f.Modified <= entry.active
	switch {
	case f.Compressed: // Logstash saves its size, once it has read all of it
		f.Finished = entry.offset >= f.Size
		return unchanged
	case unchanged && entry.offset <= f.Size: // Logstash may have started at its end, in the middle of a line
		im.inspector.placeAt(f, f.fd, entry.offset)
		return true
	}
	return im.placeAtLineEnd(f, entry.offset)
}

// placeAtLineEnd moves an open file's position to an offset, if a line or the content ends there.
func (im *importer) placeAtLineEnd(f *file, offset int64) bool {
	before := min(offset, int64(len(im.delimiter)))
	sample := make([]byte, before+1)
	n, err := contentOf(f).readAt(sample, offset-before)
	endsContent := int64(n) == before
	endsLine := offset == 0 || bytes.HasPrefix(sample[:n], im.delimiter)
	if err != nil || !endsContent && !endsLine {
		return false
	}
	im.inspector.placeAt(f, contentOf(f), offset)
	return true
}
