package toml

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/pipeline/pipeline/internal/config"
)

// escapedDrive matches what TOML makes of "C:\temp" or "D:\new".
var escapedDrive = regexp.MustCompile(`^[A-Za-z]:[\t\n\r\f]\w`)

var (
	// bareVariable matches $NAME, which only a shell replaces.
	bareVariable = regexp.MustCompile(`^\$([A-Z_][A-Z0-9_]+)$`)
	// malformedVariable matches ${ NAME }, ${NAME-default} and the like, which stay as they are.
	malformedVariable = regexp.MustCompile(`(^|[^$])\$\{(\s+[A-Z_][A-Z0-9_]*\s*|[A-Z_][A-Z0-9_]*[\s?=|-][^}]*)\}`)
	// secretFile matches the ways in which other programs are told to read a secret from a file.
	secretFile = regexp.MustCompile(`^(file:/|@/|(/var)?/run/(secrets|credentials)/)`)
	// headerKey matches the key of one header, and valueSource the keys by which other programs say where a value is.
	headerKey   = regexp.MustCompile(`\.headers\.([^.]+)$`)
	valueSource = regexp.MustCompile(`(?i)^(from_?)?(path|files?|file_?(name|path)|env|secret(_?file)?|value(_?from)?)$`)
)

var (
	// dateAsField matches a date in a template that lacks its plus sign.
	dateAsField = regexp.MustCompile(`%\{(yyyy|YYYY)([./_-]?MM[^}]*)?\}`)
	// wrongCaseDate matches a date in a template with minutes for the month, or the like.
	wrongCaseDate = regexp.MustCompile(`%\{\+[^}']*([yY]{2}[./_-]?mm|MM[./_-]?DD|HH[:.]MM)`)
	// destinationKey matches the settings that name where an output writes, and otherTemplate the ways in which
	// other programs put a field or a date there.
	destinationKey = regexp.MustCompile(`\.output(\.\d+)?\.(path|index|data_stream|topic|prefix)$`)
	otherTemplate  = regexp.MustCompile(`(^|[^%])\{\{[^}]+\}\}|%[Yy][./_-]?%m`)
)

// warnOfSlips warns of a string that is valid, but is probably not what its writer took it for. It
// never shows the string, which may be a secret.
func (r *reader) warnOfSlips(key, text string) {
	isSecret := secretKey.MatchString(key[strings.LastIndexByte(key, '.')+1:])
	bare := bareVariable.FindStringSubmatch(text)
	switch {
	case bare != nil && (isSecret || os.Getenv(bare[1]) != ""):
		r.warn(key, "$NAME is used as it is written: for an environment variable, write ${NAME}")
	case malformedVariable.MatchString(text):
		r.warn(key, "this ${...} is used as it is written: write ${NAME} or ${NAME:default} for an environment variable, or $${ for a literal ${")
	case isSecret && secretFile.MatchString(text):
		r.warn(key, `this looks like a path, and is used as the secret itself: to read the secret from a file, write { file = "PATH" }`)
	case len(text) > 1 && strings.Contains(text, "\b"):
		r.warn(key, `in double quotes, \b is a backspace: put patterns and Windows paths in single quotes, which keep backslashes as they are`)
	case escapedDrive.MatchString(text):
		r.warn(key, `in double quotes, \t, \n, \r and \f are control characters: put Windows paths in single quotes, which keep backslashes as they are`)
	case strings.HasPrefix(text, "~/"):
		r.warn(key, "unlike in a shell, ~ is not the home folder: write ${HOME}")
	case dateAsField.MatchString(text):
		r.warn(key, "without a plus sign, %{yyyy...} is a field: for the date, write it as in %{+yyyy.MM.dd}")
	case wrongCaseDate.MatchString(text):
		r.warn(key, "a letter of this date is in the wrong case: MM is the month, mm the minute, dd the day of the month and DD the day of the year")
	case destinationKey.MatchString(key) && otherTemplate.MatchString(text):
		r.warn(key, "{{...}} and %Y are used as they are written: write %{name} for a field, and %{+yyyy.MM.dd} for the date")
	case !norm.NFC.IsNormalString(text) || !norm.NFC.IsNormalString(key):
		r.warn(key, "an accent here is stored apart from its letter (Unicode NFD), and so does not match the usual spelling: "+
			"unless your events have it that way too, type the letter again or save the file as NFC")
	}
}

// warnOfHeaderTable warns of a header whose value is a table, but not { file = "PATH" }. TOML cannot tell that from
// a header with a dot in its name, so it is valid.
func (r *reader) warnOfHeaderTable(key string, table map[string]any) {
	header := headerKey.FindStringSubmatch(key)
	if _, isFile := table["file"].(string); header == nil || isFile && len(table) == 1 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		text, _ := table[name].(string)
		looksLikeSource := valueSource.MatchString(name) && !strings.Contains(text, "%{")
		if looksLikeSource || secretKey.MatchString(header[1]) {
			r.warn(key, fmt.Sprintf(`this sends a header named %q: to read a header's value from a file, write { file = "PATH" }, `+
				"and if you mean that name, put it in quotes", header[1]+"."+name))
			return
		}
	}
}

// warnOfDefault warns of ${name:default} that is probably another program's syntax. It is called if
// the variable is not set. fallback begins with the colon.
func (r *reader) warnOfDefault(key, name, fallback string) {
	const literal = "${%[1]s:...} is the environment variable %[1]q with a default, so the text after the colon is used as it is: "
	switch source := strings.ToLower(name); {
	case fallback == "":
	case strings.HasPrefix(fallback, ":-"):
		r.warn(key, fmt.Sprintf("the default of ${%[1]s} starts with a hyphen, which is kept: "+
			"unlike in a shell, a default is written ${%[1]s:default}", name))
	case strings.HasPrefix(fallback, ":?"):
		r.warn(key, fmt.Sprintf(literal+"write ${%[1]s} to require the variable", name))
	case name == "env":
		r.warn(key, fmt.Sprintf(literal+"write ${NAME} for the variable NAME", name))
	case name == source && slices.Contains([]string{"file", "secret", "secrets", "vault", "keystore"}, name),
		source == "file" && secretKey.MatchString(key):
		r.warn(key, fmt.Sprintf(literal+`to read a secret from a file, write { file = "PATH" } in place of the string`, name))
	}
}

func (r *reader) warn(key, message string) {
	r.tree.Warnings = append(r.tree.Warnings, config.Diagnostic{Position: r.position(key), Message: message})
}
