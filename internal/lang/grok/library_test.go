package grok

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/internal/lang/regex"
)

// captured returns what a pattern captures of a text, as field=text.
func captured(t *testing.T, l *Library, source, text string) string {
	t.Helper()
	p, err := l.Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	found := new(regex.Matcher).Find(p.Regexp, []byte(text), 0)
	var all []string
	for _, c := range p.Captures {
		if found != nil && found[2*c.Group] >= 0 {
			all = append(all, c.Field+"="+text[found[2*c.Group]:found[2*c.Group+1]])
		}
	}
	return strings.Join(all, " ")
}

func TestEveryStockPatternCompilesWithTheFieldsOfItsMode(t *testing.T) {
	for ecs, spelling := range map[bool]string{true: `^(timestamp|message|(\[@?\w+\]){2,})$`, false: `^[\w-]+$`} {
		l, valid := NewLibrary(ecs), regexp.MustCompile(spelling)
		for _, name := range slices.Sorted(maps.Keys(l.stock)) {
			p, err := l.Compile("%{" + name + "}")
			if err != nil {
				t.Fatal(err)
			}
			if p.Regexp.Backtracks() && name != "MONGO_SLOWQUERY" {
				t.Errorf("%s needs backtracking", name)
			}
			for _, c := range p.Captures {
				if !valid.MatchString(c.Field) || !slices.Contains([]string{"", "int", "float"}, c.Type) {
					t.Errorf("%s has the capture %+v", name, c)
				}
			}
		}
	}
}

func TestThePatternsThatGoGrokLacksHaveBothSetsOfNames(t *testing.T) {
	for _, c := range []struct{ pattern, text, ecs, legacy string }{
		{
			"%{NAGIOSLOGLINE}", "[1709967903] HOST DOWNTIME ALERT: db1;STARTED;upgrade",
			"timestamp=1709967903 [host][hostname]=db1 [service][state]=STARTED [nagios][log][comment]=upgrade [nagios][log][type]=HOST DOWNTIME ALERT",
			"nagios_epoch=1709967903 nagios_hostname=db1 nagios_state=STARTED nagios_comment=upgrade nagios_type=HOST DOWNTIME ALERT",
		},
		{
			"%{BACULA_LOGLINE}", `09-Mar 07:05 vault-sd JobId 12: Using Device "Drive-1"`,
			"timestamp=09-Mar 07:05 [host][hostname]=vault-sd [bacula][job][id]=12 [bacula][volume][device]=Drive-1",
			"bts=09-Mar 07:05 hostname=vault-sd jobid=12 device=Drive-1",
		},
	} {
		for ecs, want := range map[bool]string{true: c.ecs, false: c.legacy} {
			if got := captured(t, NewLibrary(ecs), c.pattern, c.text); got != want {
				t.Errorf("%s gives %s, want %s", c.pattern, got, want)
			}
		}
	}
}

func TestLogstashOverlooksMistakesInReferences(t *testing.T) {
	for _, c := range [][3]string{
		{`%{WORD:a b}`, "x", "a=x"},
		{`%{WORD:}-%{INT:n}`, "x-1", "n=1"},
		{`%{ %{INT:n}`, "%{ 1", "n=1"},
		{`%{ID:a=\d{2}}%{ID:b}`, "1234", "a=12 b=34"},
		{`%{INT:a} %{WORD:a} %{INT:a}`, "1 x 2", "a=1 a=2 a=x"},
	} {
		if got := captured(t, NewLibrary(true), c[0], c[1]); got != c[2] {
			t.Errorf("%s gives %s, want %s", c[0], got, c[2])
		}
	}
}

func writeOld(t *testing.T, path, text string, age time.Duration) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(path, time.Time{}, time.Now().Add(-age)); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path, glob string) *Library {
	t.Helper()
	l := NewLibrary(true)
	if err := l.Read(path, glob); err != nil {
		t.Fatal(err)
	}
	return l
}

func TestFilesAreFoundAsRubyFindsThem(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "patterns")
	for _, name := range []string{"a.grok", "b.txt", ".c", "sub/d.grok"} {
		writeOld(t, filepath.Join(dir, name), "ID "+strings.Trim(filepath.Base(name), ".")[:1], time.Hour)
	}
	for _, c := range [][3]string{
		{"", "*", "ab"},
		{"", "*.grok", "a"},
		{"", "**/*.grok", "ad"},
		{"", "{b,a}.*", "ba"},
		{"", ".*", "c"},
		{"s*/*", "unused", "d"},
		{"b.txt", "unused", "b"},
		{"absent", "*", ""},
	} {
		got := ""
		for _, f := range read(t, filepath.Join(dir, c[0]), c[1]).files {
			got += f.definitions["ID"]
		}
		if got != c[2] {
			t.Errorf("%s with %s gives %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestAnyFileThatLogstashLoadsIsLoaded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p")
	writeOld(t, path, "\uFEFFEMPTY\r\nnot-a-name (\r\nBROKEN %{NOTHING}[\r\nTWICE (?>(?<w>[[:alpha:]]+)) \\k<w>(?! again)", 0)
	if got := captured(t, read(t, path, "*"), "%{EMPTY}%{TWICE}", "b b again été été"); got != "w=été" {
		t.Errorf("got %s", got)
	}
}

func TestLibrariesShareAFileUntilItChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p")
	writeOld(t, path, "ID a", time.Hour)
	first, second := read(t, path, "*"), read(t, path, "*")
	writeOld(t, path, "ID b", time.Minute)
	if got := captured(t, read(t, path, "*"), "%{ID:id}", "ab"); got != "id=b" || first.files[0] != second.files[0] {
		t.Errorf("got %s, and the files %p and %p", got, first.files[0], second.files[0])
	}
}
