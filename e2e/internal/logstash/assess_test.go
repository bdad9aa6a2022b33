package logstash

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/config/logstash"
)

func TestAssessSaysWhatCannotRunAndWhatIsIgnored(t *testing.T) {
	for _, c := range []struct{ filter, fault, note string }{
		{filter: `mutat {}`, fault: `the mutat filter is not supported: did you mean "mutate"?`},
		{filter: `metrics {}`, fault: "read its event count from /metrics"},
		{filter: `mutate { renam => {} }`, fault: `mutate filter: renam: unknown option; did you mean "rename"?`},
		{filter: `mutate { convert => { a => int } }`, fault: `"int" is not one of string, integer`},
		{filter: `mutate { gsub => ["a", "(", ""] }`, fault: "mutate filter: gsub: "},
		{filter: `mutate { gsub => ["a", "b"] }`, fault: "three items for each change"},
		{filter: `mutate { remove_field => "a[0]" }`, fault: `"a[0]" is not a field reference`},
		{filter: `date { match => ["a", "yyyy-MM-ddTHH"] }`, fault: "T is no letter of a date format"},
		{filter: `date { match => ["a", "UNIX"] timezone => "Mars" }`, fault: `"Mars" is not a zone`},
		{filter: `kv { field_split_pattern => "(" }`, fault: "kv filter: field_split_pattern: "},
		{filter: `split { terminator => "" }`, fault: "terminator: cannot be empty"},
		{filter: `translate { field => "a" source => "b" }`, fault: "field: is the old name of source"},
		{filter: `if [a] =~ /(/ { drop {} }`, fault: "the regular expression after =~: missing closing )"},
		{filter: `ruby { code => "File.exist?('a')" }`, fault: "File.exist? cannot run for an event"},
		{filter: `ruby { init => "File.open('a', 'w')" code => "" }`, fault: "scripts cannot write files"},
		{filter: `date { match => ["a", "YYYY-MM-DD"] }`, note: "write dd for the day of the month"},
		{filter: `date { match => ["a", "MMM"] locale => "xx" }`, note: "read in English"},
		{filter: `drop { enable_metric => false }`, note: "enable_metric: is ignored"},
		{filter: `drop { percentage => "${ASSESS_UNSET}" }`, note: "the variable ASSESS_UNSET is not set"},
		{filter: `translate { source => "a" dictionary_path => "/absent.yml" }`, note: "/absent.yml"},
		{filter: `if [a] in ["x"] { drop {} }`, note: "is not a list of one"},
	} {
		text := "input { stdin {} }\nfilter {\n" + c.filter + "\n}\noutput { stdout {} }"
		faults, notes, err := logstash.Assess(logstash.Source{Text: text}, catalog())
		if err != nil {
			t.Fatal(err)
		}
		all := append(faults, notes...)
		if len(all) != 1 || (len(faults) == 1) != (c.fault != "") || all[0].Position.Line != 3 || !strings.Contains(all[0].Message, c.fault+c.note) {
			t.Errorf("%s: got the faults %v and the notes %v", c.filter, faults, notes)
		}
	}
}

func TestAssessOnlyNotesWhatLogstashWouldStartWith(t *testing.T) {
	for text, note := range map[string]string{
		`input { stdin { codec => multiline { patterns_dir => "/absent" pattern => "%{OWN}" what => previous } } } output { null {} }`: "/absent",
		`input { stdin {} } output { elasticsearch { index => "Logs" } }`:                                                              "will become dead letters",
	} {
		faults, notes, err := logstash.Assess(logstash.Source{Text: text}, catalog())
		if err != nil || len(faults) > 0 || len(notes) != 1 || !strings.Contains(notes[0].Message, note) {
			t.Errorf("%s: got %v, the faults %v and the notes %v", text, err, faults, notes)
		}
	}
}

// expectAssessment checks that a config has the one fault or the one note, or neither.
func expectAssessment(t *testing.T, text, fault, note string) {
	t.Helper()
	faults, notes, err := logstash.Assess(logstash.Source{Text: text}, catalog())
	if err != nil || len(faults) != min(len(fault), 1) || len(notes) != min(len(note), 1) ||
		!strings.Contains(fmt.Sprint(faults), fault) || !strings.Contains(fmt.Sprint(notes), note) {
		t.Errorf("%s: got %v, the faults %v and the notes %v", text, err, faults, notes)
	}
}

func TestAssessRefusesAFileOutputThatCannotWorkOrCouldWriteAnywhere(t *testing.T) {
	for options, fault := range map[string]string{
		`path => "/dev/stderr"`:              "use the stdout output",
		`path => "/proc/1/fd/1"`:             "use the stdout output",
		`path => "/dev/stdout" gzip => true`: "standard output is not compressed",
		`path => "/dev/fd/1"`:                "",
		`path => "%{a}.log"`:                 "begin it with a fixed one",
		`path => "/e%{a}"`:                   "begin it with a fixed one",
		`path => "out%{a}"`:                  "",
		`path => "/out/%{a}"`:                "",
	} {
		expectAssessment(t, "output { file { "+options+" } }", fault, "")
	}
}

func TestErrorsCallAPluginByItsNameInTheConfig(t *testing.T) {
	for _, name := range []string{"elasticsearch", "opensearch", "amazon_es"} {
		expectAssessment(t, "output { "+name+` { hosts => "a" index => "a" action => "update" } }`, name+" output: action: update needs the ID", "")
	}
}

func TestTLSOptionsAreNeverIgnoredSilently(t *testing.T) {
	const unused, mixed = "connections are not encrypted", "would not use the TLS options"
	for _, c := range []struct{ text, fault, note string }{
		{text: `input { beats { port => 5044 ssl_certificate => "a.crt" ssl_key => "a.key" } }`, note: unused},
		{text: `input { tcp { port => 5044 ssl_enable => false ssl_cert => "a.crt" } }`, note: "ssl_cert: is ignored"},
		{text: `input { http { ssl_client_authentication => required } }`, note: unused},
		{text: `input { http { ssl_enabled => false } }`},
		{text: `input { kafka { ssl_truststore_location => "a.jks" } }`, note: "security_protocol"},
		{text: `output { tcp { host => a port => 1 ssl_cacert => "a.crt" } }`, note: unused},
		{text: `output { elasticsearch { hosts => "a" cacert => "a.crt" } }`, note: unused},
		{text: `output { elasticsearch { hosts => ["http://a", "https://b"] ssl_verification_mode => none } }`, fault: mixed},
		{text: `output { elasticsearch { hosts => ["https://b", "http://a"] ssl_verification_mode => none } }`, fault: mixed},
		{text: `output { elasticsearch { hosts => ["a", "https://b"] ssl_verification_mode => none ssl => true } }`},
		{text: `output { elasticsearch { hosts => ["http://a", "https://b"] } }`},
		{text: `output { elasticsearch { hosts => ["https://b", "http://a"] } }`},
	} {
		expectAssessment(t, c.text, c.fault, c.note)
	}
}

func TestATopicsPatternWithLookaheadIsRefusedWithARemedy(t *testing.T) {
	expectAssessment(t, `input { kafka { topics_pattern => "(?!audit).*" } }`, "or list them in topics", "")
}

func TestFilesAreJoinedInNameOrder(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"20.conf", "10.conf", "30.txt", ".hidden", "10.conf~", "sub/40.conf"} {
		writeFile(t, filepath.Join(dir, name), fmt.Sprintf("filter { mutate { add_tag => %q } }", name))
	}
	for path, want := range map[string]string{
		"":                `["10.conf","20.conf","30.txt"]`,
		"*.conf":          `["10.conf","20.conf"]`,
		"{30,10}.*":       `["10.conf","30.txt"]`,
		"**/[24]0.conf":   `["20.conf","sub/40.conf"]`,
		"sub/../10.conf~": `["10.conf~"]`,
	} {
		results, err := try(t, logstash.Source{Path: filepath.Join(dir, path)}, "{}")
		if err != nil || !strings.Contains(results[0], `"tags":`+want) {
			t.Errorf("%q: got %v and %v, want %s", path, results, err, want)
		}
	}
}
