package awsauth

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// profile is the keys of one profile, from both shared files.
type profile map[string]string

func configFile() string { return cmp.Or(os.Getenv("AWS_CONFIG_FILE"), inHome("config")) }

func credentialsFile() string {
	return cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), inHome("credentials"))
}

func inHome(name string) string { return filepath.Join(cmp.Or(os.Getenv("HOME"), "/"), ".aws", name) }

// readProfile returns nil if neither file has the profile.
func readProfile(name string) (profile, error) {
	var p profile
	for _, path := range []string{configFile(), credentialsFile()} {
		text, err := os.ReadFile(path)
		// A service often may not look into its home folder, and has a role in place of these files.
		unreachable := errors.Is(err, fs.ErrPermission) && name == "default" && filepath.Dir(path) == inHome("")
		if err != nil && !unreachable && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return nil, fmt.Errorf("reading the AWS profiles: %w", err)
		}
		p = p.read(string(text), name)
	}
	return p, nil
}

// read adds the keys of the sections [name] and [profile name].
func (p profile) read(text, name string) profile {
	inside, nested := false, false
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		indented := line[0] == ' ' || line[0] == '\t'
		line = withoutComment(strings.TrimSpace(line))
		if title, opens := strings.CutPrefix(line, "["); opens {
			title, _, _ = strings.Cut(title, "]")
			words := strings.Fields(strings.ReplaceAll(title, `"`, ""))
			inside = slices.Equal(words, strings.Fields(name)) || slices.Equal(words, strings.Fields("profile "+name))
			nested = false
			if inside && p == nil {
				p = profile{}
			}
			continue
		}
		key, value, isKey := strings.Cut(line, "=")
		if !inside || !isKey || nested && indented {
			continue
		}
		value = strings.TrimSpace(value)
		nested = value == "" // as in "s3 =", with that service's own keys below
		p[strings.ToLower(strings.TrimSpace(key))] = value
	}
	return p
}

func withoutComment(line string) string {
	for i := range len(line) {
		if (line[i] == '#' || line[i] == ';') && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t') {
			return line[:i]
		}
	}
	return line
}
