package file

import (
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
)

var (
	errFolder    = errors.New("it is a folder")
	errMoved     = errors.New("a rotation has moved it")
	errIrregular = errors.New("it is not a regular file; read a pipe with the stdin input")
	errDamaged   = errors.New("its gzip data is damaged or cut short")
	errTooMany   = errors.New("the files that are followed take half of the pipeline's input memory; raise memory.limit or memory.inputs")
)

func whyIrregular(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return errFolder
	}
	return errIrregular
}

// maxProblems bounds how many problems are told apart.
const maxProblems = 1000

// problems warns of each once, and again only if it has gone away in between.
type problems struct {
	logger *slog.Logger
	count  *atomic.Int64 // of the unreadable files and folders

	// known has the problems that were met since the last sweep began, and earlier those before that. The value
	// says that the problem is an unreadable file.
	known, earlier map[string]bool
	unreadables    int64 // in known
}

// begin and end enclose a sweep, which meets every problem that has not gone away.
func (p *problems) begin() {
	p.earlier = p.known
	p.known = map[string]bool{}
	p.unreadables = 0
}

func (p *problems) end() {
	p.earlier = nil
	p.count.Store(p.unreadables)
}

// isNew records a problem, and reports whether it is to be logged.
func (p *problems) isNew(key string, unreadable bool) bool {
	if _, met := p.known[key]; met || len(p.known) >= maxProblems {
		return false
	}
	p.known[key] = unreadable
	if unreadable {
		p.unreadables++
		p.count.Store(max(p.count.Load(), p.unreadables))
	}
	_, met := p.earlier[key]
	return !met
}

func (p *problems) warn(key, message string, attributes ...any) {
	if p.isNew("warning "+key, false) {
		p.logger.Warn(message, attributes...)
	}
}

func (p *problems) unreadable(path string, err error) {
	if p.isNew(path, true) {
		p.logger.Warn("a file or a folder cannot be read", "path", path, "error", err)
	}
}
