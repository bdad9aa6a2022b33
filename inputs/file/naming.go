package file

import (
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// separators are what may stand between a log's name and a rotation's number or date.
const separators = ".-_"

// dateDigits is how many digits a date has. A number with fewer is a count.
const dateDigits = len("20060102")

// scheme is a way to name the rotations of a log. app.log.1 and app.log.20.gz have the same. The zero value is
// that of a name with no number or date.
type scheme struct {
	separator       byte
	beforeExtension bool // as in app-1.log
	counted         bool // it has a count, and no date
}

// rotationName is what a name adds to that of the log.
type rotationName struct {
	scheme
	digits string
	// date has the digits of a date that starts with its year, and of its time of day. So dates sort as text.
	date string
}

// parseRotationName returns the zero value unless a path is another with a number or a date added.
func parseRotationName(original, path string) rotationName {
	path = strings.TrimSuffix(path, gzipSuffix)
	numbering, isSuffix := strings.CutPrefix(path, original)
	if !isSuffix {
		extension := filepath.Ext(original)
		numbering = strings.TrimPrefix(path, strings.TrimSuffix(original, extension))
		numbering = strings.TrimSuffix(numbering, extension)
	}
	if !isRotationOf(original, path) || !isNumbering(numbering) {
		return rotationName{}
	}
	digits := strings.Join(strings.FieldsFunc(numbering, func(r rune) bool { return r < '0' || r > '9' }), "")
	return rotationName{
		scheme: scheme{separator: numbering[0], beforeExtension: !isSuffix, counted: len(digits) < dateDigits},
		digits: digits,
		date:   sortableDate(digits),
	}
}

func sortableDate(digits string) string {
	day := digits[:min(len(digits), dateDigits)]
	if _, err := time.Parse("20060102", day); err != nil {
		return ""
	}
	if len(digits) < len("200601021504") {
		return day // the rest may be a count, which can run either way
	}
	return digits
}

// isAmbiguous reports whether a path that may be a rotation of another is named as the logs of a program's other
// instances are too: worker-2.log beside worker.log, or web-2 beside web.
func isAmbiguous(original, path string) bool {
	name := parseRotationName(original, path)
	switch {
	case name.digits != "" && !name.counted:
		return false
	case name.beforeExtension:
		return true
	}
	return filepath.Ext(original) == "" && !strings.HasPrefix(path, original+".")
}

func rotationNumber(base, name string) (n int, numbered bool) {
	digits, numbered := strings.CutPrefix(strings.TrimSuffix(name, gzipSuffix), base+".")
	n, err := strconv.Atoi(digits)
	return n, numbered && err == nil
}

// hasRotationSuffix reports whether a path is another with a number or a date at its end, as app.log.1 and
// app.log-20260105.gz are. Nothing but a rotation of app.log, or a backup, is named so.
func hasRotationSuffix(original, path string) bool {
	suffix, found := strings.CutPrefix(strings.TrimSuffix(path, gzipSuffix), original)
	return found && isNumbering(suffix) && !isAmbiguous(original, path)
}

// isRotationOf reports whether a path may be a rotation of another. That takes in names such as app-1.log and
// app.log.old, which may as well be logs of their own, and app.log.gz.
func isRotationOf(original, path string) bool {
	if path == original+gzipSuffix {
		return true
	}
	path = strings.TrimSuffix(path, gzipSuffix)
	if suffix, found := strings.CutPrefix(path, original); found {
		return len(suffix) > 1 && strings.IndexByte(separators, suffix[0]) >= 0 && !strings.Contains(suffix, "/")
	}
	extension := filepath.Ext(original)
	rest, startsAlike := strings.CutPrefix(path, strings.TrimSuffix(original, extension))
	middle, endsAlike := strings.CutSuffix(rest, extension)
	return startsAlike && endsAlike && isNumbering(middle)
}

// isNumbering reports whether text is a separator, and then a number or a date.
func isNumbering(text string) bool {
	return len(text) > 1 && strings.IndexByte(separators, text[0]) >= 0 && text[1]-'0' <= 9 &&
		strings.Trim(text, separators+"0123456789T:") == ""
}
