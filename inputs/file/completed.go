package file

import (
	"errors"
	"log/slog"
	"os"
)

// completer carries out Logstash's file_completed_action. It is for files whose events are all safe.
type completer struct {
	config   *config
	logger   *slog.Logger
	problems *problems
}

func (c *completer) log(f *file) {
	path := c.config.logstash.CompletedLog
	if path == "" {
		return
	}
	list, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err == nil {
		_, err = list.WriteString(f.source.path + "\n")
		err = errors.Join(err, list.Close())
	}
	if err != nil {
		c.logger.Warn("a file that has been read cannot be listed in file_completed_log_path", "path", f.source.path, "error", err)
	}
}

func (c *completer) delete(f *file) {
	if !c.config.logstash.DeleteCompleted || f.Ignored || f.Size == 0 || c.config.isArriving(f) {
		return
	}
	path := f.source.path
	if info, err := statPath(path); err != nil || !f.is(info) || info.size != f.Size {
		return
	}
	if err := os.Remove(path); err != nil {
		c.problems.warn(path, "a file that has been read cannot be deleted", "path", path, "error", err)
	}
}
