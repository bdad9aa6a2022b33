package useragent

import (
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/shape"
)

// The results, as indexes of [fieldNames].
const (
	name = iota
	version
	major
	minor
	patch
	device
	osName
	osAlias
	osFull
	osVersion
	osMajor
	osMinor
	osPatch
	fieldCount
)

// fieldNames has where each result goes under ECS and under legacy names. With ECS, Logstash keeps the
// parts of versions in [@metadata][filter][user_agent].
var fieldNames = [fieldCount]struct{ ecs, metadata, legacy string }{
	name:      {"name", "", "name"},
	version:   {"version", "", "version"},
	major:     {"", "version.major", "major"},
	minor:     {"", "version.minor", "minor"},
	patch:     {"", "version.patch", "patch"},
	device:    {"device.name", "", "device"},
	osName:    {"os.name", "", "os_name"},
	osAlias:   {"", "", "os"},
	osFull:    {"os.full", "", "os_full"},
	osVersion: {"os.version", "", "os_version"},
	osMajor:   {"", "os.version.major", "os_major"},
	osMinor:   {"", "os.version.minor", "os_minor"},
	osPatch:   {"", "os.version.patch", "os_patch"},
}

// description is what a text gives a filter's target, and its part of "@metadata".
type description struct{ fields, metadata shape.Object }

// results returns what the rules say about a text.
func (s *ruleSet) results(text []byte) (values [fieldCount]event.Value) {
	var g grams
	g.add(text)
	source := string(text)
	agent := find(s.agents, source, &g)
	system := find(s.systems, source, &g)
	release := systemVersion(system)
	texts := [fieldCount]string{
		name:      agent[0],
		version:   agentVersion(agent, source),
		major:     agent[1],
		minor:     agent[2],
		patch:     agent[3],
		device:    find(s.devices, source, &g)[0],
		osName:    system[0],
		osAlias:   system[0],
		osFull:    strings.TrimSpace(system[0] + " " + release),
		osVersion: release,
		osMajor:   system[1],
		osMinor:   system[2],
		osPatch:   system[3],
	}
	for i, text := range texts {
		if text != "" {
			values[i] = event.Text(text)
		}
	}
	return values
}

// versionParts returns those ahead of the first that is missing.
func (p *product) versionParts() []string {
	end := 1
	for end < len(p) && p[end] != "" {
		end++
	}
	return p[1:end]
}

// agentVersion takes a fourth part from the text if the rule has only three.
func agentVersion(agent product, text string) string {
	parts := agent.versionParts()
	version := strings.Join(parts, ".")
	if len(parts) == 3 {
		_, after, _ := strings.Cut(text, version)
		fourth, _, spaced := strings.Cut(after, " ")
		if spaced && strings.HasPrefix(fourth, ".") && isInteger(fourth[1:]) {
			version += fourth
		}
	}
	return version
}

// systemVersion gives "10.15.7", but "RT 8".
func systemVersion(system product) string {
	parts := system.versionParts()
	if len(parts) > 1 && !isInteger(parts[0]) {
		return parts[0] + " " + strings.Join(parts[1:], ".")
	}
	return strings.Join(parts, ".")
}

func isInteger(text string) bool {
	n, err := strconv.Atoi(text)
	return err == nil && strconv.Itoa(n) == text
}
