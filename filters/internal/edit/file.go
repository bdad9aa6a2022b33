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

// MaxFileSize bounds a file of patterns or a dictionary, which live in the reserve and not in a budget.
const MaxFileSize = 4 << 20

// ReadFile reads a file that a setting names, as UTF-8 without a byte order mark. It refuses one in
// a character set that it cannot tell, whose entries would silently match nothing.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())), MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxFileSize {
		return nil, fmt.Errorf("%s is larger than %s: use a filter plugin for a table of that size", path, sdk.Size(MaxFileSize))
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("%s:%d: this line is not UTF-8: save the file as UTF-8", path, number)
		}
	}
	return text, nil
}
