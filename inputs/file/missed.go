package file

import (
	"slices"
	"time"
)

// adoptMissed adds to a source the files that came to its path and were rotated away without being seen. arrived
// is the file that is there now, if any. inPlace says that they would be copies of it, and certain that there has
// been a rotation.
func (ch *checker) adoptMissed(s *source, arrived *file, inPlace, certain bool) {
	for attempt := 1; attempt <= attempts; attempt++ {
		siblings := ch.listings.siblings(s, certain || attempt > 1 || !ch.listings.listedSince(s, arrived))
		if ch.adoptAmong(s, siblings, arrived, inPlace) == nil {
			return
		}
	}
}

// adoptAmong is one attempt of adoptMissed. The error is errMoved.
func (ch *checker) adoptAmong(s *source, siblings []sibling, arrived *file, inPlace bool) error {
	sortByAge(siblings)
	siblings, err := ch.rotatedBefore(arrived, siblings)
	if err != nil {
		return err
	}
	last, err := ch.findSibling(s.newest(), siblings)
	if err != nil {
		return err
	}
	isMissed := missedTest(s, last, siblings, inPlace)
	missed := slices.DeleteFunc(slices.Clone(siblings), func(other sibling) bool { return !isMissed(other) })
	for _, other := range missed {
		if ch.catalog.known(other.fileInfo) != nil || ch.inspector.isBackup(s, other, last, arrived, missed) {
			continue
		}
		if err := ch.adopt(s, other, arrived, inPlace); err != nil {
			return err
		}
	}
	return nil
}

// rotatedBefore returns the siblings that came before a file that has just arrived. That is all of them, unless the
// file has been rotated already; it then notes whether the file has been deleted too. The error is errMoved.
//
// The next check takes the siblings that are left out, but only if they are clearly later. So one whose place is in
// doubt is returned.
func (ch *checker) rotatedBefore(arrived *file, siblings []sibling) ([]sibling, error) {
	info, gone := isRotatedAlready(arrived)
	if !gone {
		return siblings, nil
	}
	arrived.deleted = info.deleted
	own, err := ch.findSibling(arrived, siblings)
	if err != nil {
		return nil, err
	}
	var before []sibling
	for _, other := range siblings {
		isEarlier := other.bornBefore(arrived.Born) || isLaterByName(own, other, siblings)
		isLater := other.written > info.modified || other.bornAfter(arrived.Born) || isLaterByName(other, own, siblings)
		if isEarlier || !isLater {
			before = append(before, other)
		}
	}
	return before, nil
}

// findSibling returns the sibling that a file has become, or the zero value. f may be nil, and siblings are sorted by
// age. The error is errMoved.
func (ch *checker) findSibling(f *file, siblings []sibling) (sibling, error) {
	if f == nil || f.missing {
		return sibling{}, nil
	}
	for _, other := range siblings {
		if f.is(other.fileInfo) {
			return other, nil
		}
		isRecent := other.modified > f.Modified-int64(time.Second)
		if !f.deleted || !isRecent || !isGzipName(other.path) || ch.catalog.known(other.fileInfo) != nil {
			continue
		}
		archive, err := ch.inspector.inspectSibling(other)
		if err == errMoved {
			return sibling{}, err
		}
		if err != nil { // adopt reports it
			continue
		}
		found := ch.inspector.isArchiveOf(archive, f)
		ch.openFiles.close(archive)
		if found {
			return other, nil
		}
	}
	return sibling{}, nil
}

// isRotatedAlready reports whether a file that has just arrived, and is open, has been rotated already.
func isRotatedAlready(f *file) (_ fileInfo, gone bool) {
	if f == nil || f.fd == closed {
		return fileInfo{}, false
	}
	there, err := statPath(f.location)
	if err == nil && f.is(there) {
		return fileInfo{}, false
	}
	info, err := statDescriptor(int(f.fd))
	return info, err == nil
}

// missedTest returns the test of whether a sibling is a rotation that is later than all the files of a source. last is
// the sibling that the newest of them has become, or the zero value.
func missedTest(s *source, last sibling, siblings []sibling, inPlace bool) func(sibling) bool {
	after := s.seen
	newest := s.newest()
	// A name that could be another log's counts only if the source's own files have been given such names.
	schemes := map[scheme]bool{last.name.scheme: true}
	for _, f := range s.files {
		schemes[parseRotationName(s.target, f.location).scheme] = true
		switch {
		case f == newest && isGzipName(last.path):
			after = max(after, last.written, s.lastWrite())
		case f == newest || f.missing || f.deleted:
			after = max(after, f.Modified)
		}
	}
	delete(schemes, scheme{})
	return func(other sibling) bool {
		// The newest file's writer may have gone on with it for longer than the next file was in use.
		bornLater := !inPlace && newest != nil && newest.Born != 0 && !isGzipName(other.path) &&
			other.born > newest.Born && other.modified >= newest.Born
		namedLater := other.modified > s.seen && isLaterByName(other, last, siblings)
		isLater := other.written > after || bornLater || namedLater
		isRotation := hasRotationSuffix(s.target, other.path) || schemes[other.name.scheme]
		return isLater && isRotation
	}
}

// adopt adds a sibling to a source, unless it is a copy of a file that is still to be had. The error is errMoved.
func (ch *checker) adopt(s *source, other sibling, arrived *file, inPlace bool) error {
	f, err := ch.inspector.inspectSibling(other)
	switch {
	case err == errMoved:
		return err
	case err != nil: // each check of the source tries again, and says why it cannot be read
		f = ch.catalog.newFile(other.path, other.fileInfo)
		f.Compressed = isGzipName(other.path)
		f.failed = true
	case inPlace && arrived != nil && ch.inspector.mayBecomeCopy(f, arrived, s), ch.isArchiveOfKnown(f, s, arrived):
		ch.openFiles.close(f)
		return nil
	}
	ch.logger.Info("a file was rotated before it was seen, and is read under its new name", "path", s.path, "rotated", other.path)
	ch.catalog.index(f)
	f.Rotated = true
	ch.catalog.attach(s, f)
	ch.openFiles.release(f)
	return nil
}

// isArchiveOfKnown reports whether an open file is the compressed form of one that its source reads anyway.
//
// The originals are looked at again, now that the archive is open. If this process was held up since the last
// look, one of them may have been written, compressed and deleted meanwhile.
func (ch *checker) isArchiveOfKnown(f *file, s *source, arrived *file) bool {
	if !f.Compressed {
		return false
	}
	ch.locator.checkRotated(s, true)
	if ch.catalog.known(f.info()) != nil { // the record of a closed original has moved to it
		return true
	}
	if arrived != nil && ch.inspector.isArchiveOf(f, arrived) {
		return true
	}
	return slices.ContainsFunc(s.files, func(original *file) bool { return ch.inspector.isArchiveOf(f, original) })
}
