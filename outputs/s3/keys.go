package s3

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// maxPrefix leaves room for an object's name within the 1,024 bytes of a key.
	maxPrefix  = 960
	timeLayout = "20060102T150405.000000Z"
)

// keys names objects. Those of one prefix sort in the order of their events.
type keys struct {
	prefix    event.Template
	extension string
	latest    time.Time // in the latest name
}

func newKeys(s settings) (keys, error) {
	source := s.Prefix.String()
	folders := strings.Split(source, "/")
	folders = folders[:len(folders)-1]
	switch {
	case slices.ContainsFunc(folders, func(name string) bool { return name == "" || name == "." || name == ".." }):
		return keys{}, sdk.Invalid("prefix", `cannot start with "/", or hold "//", "./" or "../": write one such as logs/%%{+yyyy/MM/dd}/`)
	case strings.ContainsFunc(source, unicode.IsControl):
		return keys{}, sdk.Invalid("prefix", "cannot hold a line break or another control character")
	case len(source) > maxPrefix:
		return keys{}, sdk.Invalid("prefix", "is longer than %d bytes", maxPrefix)
	}
	k := keys{prefix: s.Prefix, extension: ".ndjson"}
	if s.Codec == "line" {
		k.extension = ".log"
	}
	return k, nil
}

func (k *keys) appendPrefix(dst []byte, e *event.Event) []byte {
	return k.prefix.AppendEscaped(dst, e, encoder.AppendName)
}

// next returns a new key, without the extension of a compression. Its random part keeps it apart from
// those of other daemons.
func (k *keys) next(prefix string) string {
	now := time.Now().UTC().Truncate(time.Microsecond)
	if !now.After(k.latest) {
		now = k.latest.Add(time.Microsecond)
	}
	k.latest = now
	return prefix + now.Format(timeLayout) + "-" + strings.ToLower(rand.Text()[:16]) + k.extension
}
