package file

import (
	"path/filepath"

	"github.com/pipeline/pipeline/inputs/file/internal/watch"
)

// folderWatch knows which folders report their changes, and whether there is a reason to search them.
type folderWatch struct {
	config   *config
	problems *problems

	watcher   *watch.Watcher
	polling   bool // a folder's changes are not reported
	searchDue bool // a path may match that has no source
}

func (w *folderWatch) add(folder string) {
	if !w.config.endless() {
		return
	}
	complete, err := w.watcher.Add(folder)
	w.polling = w.polling || !complete
	if err != nil {
		w.problems.warn("watch", "folders cannot be watched, so they are polled", "error", err)
	}
}

func (w *folderWatch) addFolderOf(path string) { w.add(filepath.Dir(path)) }
