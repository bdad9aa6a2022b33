package glob

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAWalkFindsWhatThePatternMatches(t *testing.T) {
	root := filepath.Join(t.TempDir(), "odd [!name] {a,b}")
	for _, name := range []string{"a.log", "b.txt", ".hidden.log", "x/c.log", "x/y/d.log", "x/y/e.log.1", "folder.log/f.txt"} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(".", filepath.Join(root, "x/y/loop")); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"a.log":           "a.log",
		"*.log":           "a.log",
		".*.log":          ".hidden.log",
		"[!a].*":          "b.txt",
		"*.{log,t{x,y}t}": "a.log b.txt",
		"*/?.log":         "x/c.log",
		"**/*.log":        "a.log x/c.log x/y/d.log x/y/loop/d.log",
		"folder.log/**":   "folder.log/f.txt",
		"a.log/*":         "",
		"none/*":          "",

		"./x/../*.log":     "a.log",
		"*/../a.log":       "a.log",
		"x/{../a,./c}.log": "a.log x/c.log",
		"ROOT/./x//../a.*": "a.log",
		"{ROOT/a,x/c}.log": "a.log x/c.log",
	} {
		p, err := Compile(strings.Replace(text, "ROOT", "/"+strings.ReplaceAll(quote(root), ",", `\,`), 1), root)
		if err != nil {
			t.Fatal(err)
		}
		var found []string
		folders := 0
		p.Walk(Visitor{
			Folder: func(string) { folders++ },
			Error:  func(err error) { t.Error(err) },
			File: func(path string) {
				found = append(found, strings.TrimPrefix(path, root+"/"))
				if !p.Match(path) {
					t.Errorf("%s finds %s, and does not match it", text, path)
				}
			},
		})
		slices.Sort(found)
		if got := strings.Join(found, " "); got != want || folders == 0 {
			t.Errorf("%s finds %q with %d folders to watch, want %q", text, got, folders, want)
		}
	}
}

func TestBadPatternsAreRefused(t *testing.T) {
	for _, text := range []string{"", "/a/[b", "/a/b*[c", `/a\`, strings.Repeat("{a,b}", 40)} {
		if _, err := Compile(text, "/"); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestEachAlternativeOfAFilterAppliesByItself(t *testing.T) {
	for text, want := range map[string]bool{
		"a.*":              true,
		"x":                false,
		"x/*":              true,
		"a.log/*":          false,
		"**/x/*":           true,
		"/logs/y/../x/./*": true,
		"{a.log,/other/*}": true,
		"{b.log,/logs/**}": true,
		"{b.log,/x/*}":     false,
		"{*.gz,}":          false,
		".":                false,
	} {
		p, err := CompileFilter(text, "/logs")
		if err != nil || p.Match("/logs/x/a.log") != want {
			t.Errorf("%s: want a match to be %v (error: %v)", text, want, err)
		}
	}
}
