package toml

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"
)

// maxSyntaxErrors bounds how often one file is parsed.
const maxSyntaxErrors = 20

var (
	secretKey = regexp.MustCompile(`(?i)password|passphrase|token|secret|api.?key|shared_key|authorization`)
	// plainPair matches a key whose value is no list and no table, and so ends with its line.
	plainPair    = regexp.MustCompile(`^(\s*[\w.-]+\s*=)\s*(?:[^\s\[{].*)?$`)
	colonPair    = regexp.MustCompile(`^\s*[\w.-]+\s*:(\s|$)`)
	otherComment = regexp.MustCompile(`^\s*(//|/\*|;)`)
)

// parse fills in the document's values, and notes its syntax errors. It goes on past a bad value by
// putting an empty one in its place. After any other error the document has no values.
func (d *document) parse() {
	for {
		d.values = nil
		_, err := toml.Decode(d.source, &d.values)
		if err == nil {
			return
		}
		if message := otherFormat(d.path, d.source); message != "" {
			d.giveUp(1, message)
			return
		}
		fault, ok := errors.AsType[toml.ParseError](err)
		if !ok {
			d.giveUp(1, err.Error())
			return
		}
		lines := strings.Split(d.source, "\n")
		number := min(max(fault.Position.Line, 1), len(lines))
		line := lines[number-1]
		pair := plainPair.FindStringSubmatch(line)
		spansLines := strings.Contains(line, `"""`) || strings.Contains(line, "'''") || strings.Contains(line, "\r")
		if pair == nil || spansLines || d.faults[number] != "" || len(d.faults) == maxSyntaxErrors {
			d.giveUp(number, explainSyntax(line, fault.Message))
			return
		}
		d.faults[number] = explainSyntax(line, fault.Message)
		lines[number-1] = pair[1] + `""`
		d.source = strings.Join(lines, "\n")
	}
}

// giveUp notes an error after which nothing of the document can be used.
func (d *document) giveUp(line int, message string) {
	if d.faults[line] == "" {
		d.faults[line] = message
	}
	d.values = nil
	d.source = ""
}

// explainSyntax returns what to say about a line that the parser has refused with the given message.
func explainSyntax(line, message string) string {
	switch {
	case strings.Contains(line, "\r"):
		return "lines end in a carriage return alone: save the file with LF or CRLF line ends"
	case strings.HasPrefix(line, "```"):
		return "this line is a Markdown code fence: remove it, and the one at the end"
	case strings.ContainsAny(line, "“”‘’"):
		return `this line has typographic quotes: TOML needs straight ones, " or '`
	case strings.Contains(line, "\u00a0"):
		return "this line has a no-break space: replace it with an ordinary space"
	case strings.Contains(line, "=>") && strings.Contains(message, "'>'"):
		return "=> is Logstash's syntax: in TOML, write key = value"
	case otherComment.MatchString(line):
		return "in TOML, a comment starts with #"
	case colonPair.MatchString(line):
		return "key: value is YAML's syntax: in TOML, write key = value"
	case secretKey.MatchString(line): // the parser's message may quote the secret
		return "this line is not valid TOML: check that text is in quotes, and that no key is given twice"
	case strings.Contains(message, "escape"):
		return message + ": put patterns and Windows paths in single quotes, which keep backslashes as they are"
	case strings.Contains(message, "expected value"), strings.Contains(message, "top-level item"):
		return message + ": put text, sizes and durations in quotes"
	case strings.Contains(message, "Key 'pipeline' was already created"):
		return "[[pipeline]] must come above its inputs, filters and outputs, and needs double brackets every time"
	case strings.HasPrefix(strings.TrimSpace(line), "["):
		return strings.TrimSuffix(message, ".") + ": a heading that comes more than once needs double brackets every time"
	}
	return message
}

var (
	pipelineHeading    = regexp.MustCompile(`(?m)^\s*\[+\s*pipeline\b`)
	ownPipelineHeading = regexp.MustCompile(`(?m)^\s*\[\s*pipeline\s*\]`)
	logstashSection    = regexp.MustCompile(`(?m)^\s*(input|filter|output)\s*\{`)
	logstashSetting    = regexp.MustCompile(`(?m)^[\s-]*(pipeline\.(id|workers|batch\.size)|path\.(config|data)|queue\.type)\s*:`)
	fluentSection      = regexp.MustCompile(`(?m)^\s*(\[(INPUT|OUTPUT|SERVICE)\]|<source>|<match )`)
	yamlStart          = regexp.MustCompile(`\A(\s*#.*\n)*\s*(---\s|(- )?[\w.-]+:(\s|\z))`)
	jsonStart          = regexp.MustCompile(`\A\s*\{\s*"`)
)

// otherFormat returns what to say about text that is not TOML, if it is of a sort that is known.
func otherFormat(path, text string) string {
	switch {
	case pipelineHeading.MatchString(text):
		return ""
	case logstashSection.MatchString(text):
		return fmt.Sprintf("this is a Logstash config, not TOML: use -f %s in place of -c, or name it in a [[pipeline]] with logstash = \"PATH\"", path)
	case logstashSetting.MatchString(text):
		return fmt.Sprintf("this is a YAML file of Logstash's settings, not TOML: use --path.settings %s in place of -c", filepath.Dir(path))
	case fluentSection.MatchString(text):
		return "this looks like a config of Fluent Bit or Fluentd, but the config must be TOML: write key = value, under headings such as [[pipeline]]"
	case yamlStart.MatchString(text):
		return "this looks like YAML, but the config must be TOML: write key = value, under headings such as [[pipeline]]"
	case jsonStart.MatchString(text):
		return "this looks like JSON, but the config must be TOML: write key = value, under headings such as [[pipeline]]"
	}
	return ""
}
