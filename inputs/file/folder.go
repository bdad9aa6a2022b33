package file

import (
	"path/filepath"
	"time"
)

const (
	// folderWait is how long positions are kept for a folder that is absent at the start, as before a late mount.
	folderWait = 24 * time.Hour
	// readModeFolderWait replaces that for a run that ends by itself. It counts from the file's last write.
	readModeFolderWait = 30 * 24 * time.Hour
)

// isFolderAbsent reports whether the folder of a restored source has gone, or is an empty mount point.
func (ch *checker) isFolderAbsent(s *source) bool {
	f := s.current()
	if _, err := statPath(s.path); f == nil || !isAbsent(err) {
		return false
	}
	folder := filepath.Dir(f.location)
	info, err := statPath(folder)
	if err != nil {
		return isAbsent(err)
	}
	return info.device != f.Device && len(ch.listings.list(folder, true).names) == 0
}

// awaitFolder leaves a restored source's records as they were saved, until its folder is back.
func (ch *checker) awaitFolder(s *source) {
	s.awaitsFolder = true
	for _, f := range s.files {
		if f.Inode != 0 && ch.catalog.byInode[f.inode()] == nil { // the folder may turn up under another name
			ch.catalog.index(f)
		}
	}
	if !ch.config.readMode() {
		ch.metrics.gaps.Add(1) // it may as well have been deleted
	}
}

// keepsWaiting reports whether a source that awaits its folder is to go on with that.
func (ch *checker) keepsWaiting(s *source) bool {
	expired := ch.clock.now > folderWait
	if !ch.config.endless() {
		expired = time.Since(time.Unix(0, s.modified())) > readModeFolderWait
	}
	if expired || !ch.isFolderAbsent(s) {
		return false
	}
	folder := filepath.Dir(s.current().location)
	ch.problems.warn(folder, "a folder of files that were being read is absent; their positions are kept in case it is mounted later, "+
		"and if it was deleted, any lines written since they were last read are lost", "folder", folder)
	return true
}
