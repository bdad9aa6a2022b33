package edit

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// MaxFileSize bounds a file of patterns or a dictionary, which is read whole.
const MaxFileSize = 4 << 20

// ReadFile reads a file that a setting names, as UTF-8 without a byte order mark. It refuses one in
// a character set that it cannot tell, whose entries would silently match nothing. If the file's lines
// end in a carriage return alone, they end in a newline in the result.
func ReadFile(path string) ([]byte, error) { return ReadFileUpTo(path, MaxFileSize) }

// ReadFileUpTo is [ReadFile] with another limit than [MaxFileSize].
func ReadFileUpTo(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	buffer := bytes.NewBuffer(make([]byte, 0, min(info.Size(), int64(limit))+2*bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())), int64(limit)+1)); err != nil {
		return nil, err
	}
	text := buffer.Bytes()
	if len(text) > limit {
		return nil, fmt.Errorf("%s is larger than %s: split it among several filters, or use a filter plugin", path, sdk.Size(limit))
	}
	replaceBareCRs(text)
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("%s:%d: this line is not UTF-8 text: it has a NUL byte, as UTF-16 without a byte order mark "+
				"and binary files do; save the file as UTF-8", path, number)
		}
		if !utf8.Valid(line) {
			return nil, fmt.Errorf("%s:%d: this line is not UTF-8: save the file as UTF-8", path, number)
		}
	}
	return text, nil
}

// replaceBareCRs turns carriage returns into line feeds, if text has no line feed before its end. An editor
// may have added one there.
func replaceBareCRs(text []byte) {
	if bytes.HasSuffix(text, []byte("\n")) {
		text = bytes.TrimRight(text, "\r\n")
	}
	if bytes.Contains(text, []byte("\n")) {
		return
	}
	for i, c := range text {
		if c == '\r' {
			text[i] = '\n'
		}
	}
}
