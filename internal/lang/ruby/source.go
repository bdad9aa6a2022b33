package ruby

import (
	"crypto/sha256"
	"io"
	"os"

	"github.com/pipeline/pipeline/internal/edit"
)

// Source is the text of a script, and where it is written.
type Source struct {
	File string
	// Line is that of the file on which Text begins.
	Line int
	Text string

	version fileVersion // of a script file
}

// Locator knows where a config's inline scripts are written. A settings struct with such scripts embeds it.
type Locator struct {
	locate func(key string) (file string, line int)
}

// LocateText is called by the config's reader, with a function that finds a setting's text.
func (l *Locator) LocateText(locate func(key string) (file string, line int)) { l.locate = locate }

// InlineSource returns the script that is the text of a setting. If its place is unknown, the key stands for the file.
func (l *Locator) InlineSource(key, text string) Source {
	source := Source{File: key, Line: 1, Text: text}
	if l.locate != nil {
		source.File, source.Line = l.locate(key)
	}
	return source
}

// ReadSource reads a script file.
func ReadSource(path string) (Source, error) {
	version := versionOf(path)
	text, err := edit.ReadFile(path)
	return Source{File: path, Line: 1, Text: string(text), version: version}, err
}

// fileVersion stands for the contents of a file. It is zero if there is no regular file to read.
type fileVersion [sha256.Size]byte

func versionOf(path string) (version fileVersion) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return version
	}
	file, err := os.Open(path)
	if err != nil {
		return version
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err == nil {
		sum.Sum(version[:0])
	}
	return version
}

// Outdated reports whether the program's script file has changed, or a file that it read to initialise.
func (p *Program) Outdated() bool {
	for path, version := range p.files {
		if versionOf(path) != version {
			return true
		}
	}
	return false
}
