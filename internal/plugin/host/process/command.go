package process

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrChecksum is the error for a program that is not the expected one.
var ErrChecksum = errors.New("its SHA-256 checksum is not the configured one")

// Command is a plugin's program and what it is started with.
type Command struct {
	// Args are the program and its arguments.
	Args []string
	// Dir is the working directory, and where a relative program is taken from.
	Dir string
	// Env holds NAME=VALUE pairs, which are added to a nearly empty environment.
	Env []string
	// SHA256, unless empty, is the program's checksum in hexadecimal.
	SHA256 string
}

// locate returns the path of the program: in Dir or, for a bare name that is not there, on the PATH.
func (c Command) locate() (string, error) {
	name := c.Args[0]
	path := name
	if !filepath.IsAbs(name) {
		var err error
		if path, err = filepath.Abs(filepath.Join(c.Dir, name)); err != nil {
			return "", err
		}
	}
	_, err := exec.LookPath(path)
	if err == nil {
		return path, nil
	}
	bare := filepath.Base(name) == name
	if bare {
		if found, err := exec.LookPath(name); err == nil {
			return found, nil
		}
	}
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && bare:
		return "", fmt.Errorf("the program %q was not found in %s or on the PATH", name, filepath.Dir(path))
	case missing:
		return "", fmt.Errorf("the program %q was not found: build it, or correct the path", path)
	}
	return "", fmt.Errorf("%q is not an executable file: %w", path, errors.Unwrap(err))
}

func (c Command) verify(path string) error {
	if c.SHA256 == "" {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(sum, c.SHA256) {
		return fmt.Errorf("%q was not started: %w, but %s", path, ErrChecksum, sum)
	}
	return nil
}

// environment leaves out nearly all of the daemon's, which holds the secrets of other components.
func (c Command) environment() []string {
	var env []string
	for _, name := range []string{"PATH", "TMPDIR", "TZ", "LANG", "LC_ALL", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return append(env, c.Env...)
}
