package settings

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pipeline/pipeline/plugins/sdk"
)

const maxSecretSize = 1 << 20

// secretPath returns the path in a value that is written { file = "PATH" }.
func secretPath(value any) (string, bool) {
	table, _ := value.(map[string]any)
	path, isText := table["file"].(string)
	return path, isText && len(table) == 1
}

// readSecrets returns a value of type t with the text of each secret in place of its { file = "PATH" },
// and reports whether it had any. Tables of settings are left for when they are decoded.
func (d *decoder) readSecrets(key string, value any, t reflect.Type) (_ any, found bool) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kindOf(t) {
	case Secret:
		if path, ok := secretPath(value); ok {
			text, err := readSecret(d.resolve(key, path))
			if err != nil {
				d.fail(Join(key, "file"), "cannot read the secret: %w", err)
			}
			return text, true
		}
	case List:
		items := reflect.ValueOf(value)
		if items.Kind() != reflect.Slice {
			return d.readSecrets(key, value, t.Elem())
		}
		list := make([]any, items.Len())
		for i := range list {
			item, read := d.readSecrets(Join(key, strconv.Itoa(i)), items.Index(i).Interface(), t.Elem())
			list[i] = item
			found = found || read
		}
		return list, found
	case Map:
		table, _ := value.(map[string]any)
		for name, entry := range table {
			text, read := d.readSecrets(Join(key, name), entry, elementOf(t))
			if !read && kindOf(elementOf(t)) == Secret { // the bare key a.b is a table within the table
				text, read = d.readSecrets(Join(key, name), entry, t)
			}
			if read {
				table[name] = text
				found = true
			}
		}
	}
	return value, found
}

// readSecret returns a file's text, without a byte order mark or the line ends after it.
func readSecret(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() { // a pipe could hold up a reload for good
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	content, err := io.ReadAll(io.LimitReader(decoded, maxSecretSize+1))
	text := strings.TrimRight(string(content), "\r\n")
	switch {
	case err != nil:
		return "", err
	case len(content) > maxSecretSize:
		return "", fmt.Errorf("%s is larger than %v", path, sdk.Size(maxSecretSize))
	case text == "": // an empty token would turn authentication off
		return "", fmt.Errorf("%s is empty", path)
	}
	return text, nil
}

// resolve makes absolute a path that is written at a key.
func (d *decoder) resolve(key, path string) string {
	switch {
	case path == "" || filepath.IsAbs(path):
		return path
	case d.DirOf != nil:
		return filepath.Join(d.DirOf(key), path)
	}
	return filepath.Join(d.Dir, path)
}
