package toml

import (
	"regexp"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
)

// escapedDrive matches what TOML makes of "C:\temp" or "D:\new".
var escapedDrive = regexp.MustCompile(`^[A-Za-z]:[\t\n\r\f]\w`)

// warnOfSlips warns of a string that is valid, but is probably not what its writer took it for. It
// never shows the string, which may be a secret.
func (r *reader) warnOfSlips(key, text string) {
	switch {
	case len(text) > 1 && strings.Contains(text, "\b"):
		r.warn(key, `in double quotes, \b is a backspace: put patterns and Windows paths in single quotes, where a backslash is itself`)
	case escapedDrive.MatchString(text):
		r.warn(key, `in double quotes, \t, \n, \r and \f are control characters: put Windows paths in single quotes, where a backslash is itself`)
	case strings.HasPrefix(text, "~/"):
		r.warn(key, "unlike in a shell, ~ is not the home folder: write ${HOME}")
	}
}

func (r *reader) warn(key, message string) {
	r.tree.Warnings = append(r.tree.Warnings, config.Diagnostic{Position: r.position(key), Message: message})
}
