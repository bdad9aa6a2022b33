package sdk

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// SettingError is a fault in one setting. The config's reader adds its file and line.
type SettingError struct {
	// Key leads from the component's table to the setting, through keys and list indexes: "tls.cert",
	// "match.2".
	Key string
	Err error
}

// Invalid returns a *[SettingError], formatted as by fmt.Errorf.
func Invalid(key, format string, args ...any) error {
	return &SettingError{Key: key, Err: fmt.Errorf(format, args...)}
}

func (e *SettingError) Error() string { return e.Key + ": " + e.Err.Error() }

func (e *SettingError) Unwrap() error { return e.Err }

// Table is a TOML table that keeps the order in which its keys were written.
type Table[V any] []struct {
	Key   string
	Value V
}

// FilePath is a setting that names a file or a folder. A relative one is taken from the config
// file's folder, so the component sees it absolute, or empty.
type FilePath string

// ConfigDir is not a setting: a field of this type is given the config file's folder.
type ConfigDir string

// Secret is a setting that must not be shown. It prints as [redacted]; string(s) is its value.
type Secret string

const redacted = "[redacted]"

func (Secret) String() string { return redacted }

// GoString redacts the %#v verb too.
func (Secret) GoString() string { return redacted }

// MarshalText redacts the secret in JSON and in structured logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// Size is a number of bytes. Units are binary in any spelling: 64MiB, 64MB and 64mb are equal.
type Size int64

const sizePrefixes = "KMGT"

// UnmarshalText reads a number with an optional unit.
func (s *Size) UnmarshalText(text []byte) error {
	digits := strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(string(text))), "B")
	scale := 1.0
	if unit := strings.TrimSuffix(digits, "I"); unit != "" {
		if power := strings.IndexByte(sizePrefixes, unit[len(unit)-1]); power >= 0 {
			digits, scale = unit[:len(unit)-1], math.Pow(1024, float64(power+1))
		}
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil || !(n >= 0 && n*scale < math.MaxInt64) {
		return fmt.Errorf("%q is not a size: write a number and a unit, such as 512KiB or 64MiB", text)
	}
	*s = Size(n * scale)
	return nil
}

// String gives the size to one decimal in the largest unit that fits.
func (s Size) String() string {
	n, unit := float64(s), "B"
	for power := 0; math.Abs(n) >= 1024 && power < len(sizePrefixes); power++ {
		n, unit = n/1024, sizePrefixes[power:power+1]+"iB"
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + unit
}
