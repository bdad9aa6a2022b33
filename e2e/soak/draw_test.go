//go:build soak

package soak

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/app/builtin"
)

// drawnPipelines are the pipelines whose settings and filters are drawn from the seed. Each has an
// HTTP and a TCP input, and a route at the destination, under its own name.
var drawnPipelines = []string{"drawn-1", "drawn-2"}

// drawing is the means to draw one filter.
type drawing struct {
	*rand.Rand
	soak    *soak
	plugins *int // how many the pipeline has so far
}

// filterDraws has an entry for every built-in filter. It returns the keys of one, beside its type.
// The filters work on the fields of [richEvent], and must leave "message" to the oracle.
var filterDraws = map[string]func(drawing) string{
	"aggregate": func(d drawing) string {
		return fmt.Sprintf(`task_id = %q, timeout = "3s", code = "map['trace'] = event.get('trace'); event.set('seen', map['n'] = map['n'].to_i + 1)"`,
			d.oneOf("%{address}", "%{message}"))
	},
	"cidr":    func(d drawing) string { return `field = "address", networks = ["10.0.0.0/17"], add_tags = ["inside"]` },
	"clone":   func(d drawing) string { return `clones = ["copy"], remove = ["wide"]` },
	"csv":     func(d drawing) string { return `field = "row", target = "columns"` },
	"date":    func(d drawing) string { return `field = "time", formats = ["UNIX", "ISO8601"]` },
	"de_dot":  func(d drawing) string { return d.oneOf(`recursive = true`, `nested = true`) },
	"dissect": func(d drawing) string { return `field = "line", match = ["%{first} %{second} %{rest}"]` },
	"dns": func(d drawing) string {
		return fmt.Sprintf(`reverse = ["address"], hosts_files = [%q]`, d.soak.hostsFile())
	},
	"ruby": func(d drawing) string {
		return fmt.Sprintf(`code = %q`, d.oneOf(
			`event.set('words', event.get('line').to_s.split.map(&:upcase))`,
			`event.set('keys', event.to_hash.size + event.get('wide').to_h.size)`,
			`@seen ||= Hash.new(0); event.set('seen', @seen[event.get('message')] += 1)`,
			`event.set('lines', event.get('trace').to_s.scan(/at (\S+)/).size); 'x' * 10**9 if event.get('deep')`))
	},
	"drop": func(d drawing) string { return `when = "noise"` },
	"fingerprint": func(d drawing) string {
		return fmt.Sprintf(`fields = [%q], target = "hash"`, d.oneOf("deep", "wide", "trace"))
	},
	"geoip": func(d drawing) string {
		return fmt.Sprintf(`field = "address", target = "source", database = %q`, d.soak.cityDatabase())
	},
	"grok": func(d drawing) string {
		var patterns []string
		for i := range []int{1, 10, 100}[d.IntN(3)] {
			patterns = append(patterns, fmt.Sprintf(`'%%{SYSLOGTIMESTAMP:at} %%{IPORHOST:from} app%d: %%{IP:peer} %%{GREEDYDATA:said}'`, i))
		}
		return fmt.Sprintf(`field = %q, match = [%s]`, d.oneOf("line", "line", "trace"), strings.Join(patterns, ", "))
	},
	"http": func(d drawing) string {
		return `url = "@DESTINATION@/lookup", query = { of = "%{address}" }, target = "answer"`
	},
	"json": func(d drawing) string { return `field = "encoded", target = "decoded"` },
	"json_encode": func(d drawing) string {
		return fmt.Sprintf(`field = %q, target = "text"`, d.oneOf("deep", "wide", "trace"))
	},
	"kv":     func(d drawing) string { return fmt.Sprintf(`field = %q, target = "values"`, d.oneOf("pairs", "trace")) },
	"logfmt": func(d drawing) string { return fmt.Sprintf(`field = %q, target = "logged"`, d.oneOf("pairs", "trace")) },
	"mutate": func(d drawing) string {
		return d.oneOf(
			`set = { summary = "%{line} %{wide}" }`,
			`copy = { deep = "deeper" }`,
			`gsub = [{ field = "trace", pattern = '\d+', replacement = "NUMBER" }]`,
			`uppercase = ["trace"]`,
			`split = { trace = "\n" }`,
			`compute = { length = 'len(split(trace ?? "", " "))', text = "toJSON(items)" }`,
		)
	},
	"plugin":     func(d drawing) string { return `command = ["@PLUGIN@", "filter"]` },
	"prune":      func(d drawing) string { return `remove_names = ["^parts$"], remove_values = { trace = "Job" }` },
	"split":      func(d drawing) string { return fmt.Sprintf(`field = %q`, d.oneOf("items", "parts")) },
	"syslog_pri": func(d drawing) string { return `field = "wide.k7"` },
	"throttle": func(d drawing) string {
		return fmt.Sprintf(`key = %q, after_count = 2, add_tags = ["throttled"]`, d.oneOf("%{address}", "%{message}"))
	},
	"tld": func(d drawing) string { return `field = "host.name"` },
	"translate": func(d drawing) string {
		return fmt.Sprintf(`field = "address", target = "owner", dictionary_file = %q`, d.soak.dictionary([]int{100, 20_000, 80_000}[d.IntN(3)]))
	},
	"truncate":  func(d drawing) string { return `fields = ["trace", "wide", "deep"], length = 100` },
	"urldecode": func(d drawing) string { return `field = "trace", plus_as_space = true` },
	"useragent": func(d drawing) string { return fmt.Sprintf(`field = %q`, d.oneOf("agent", "agent", "trace")) },
	"uuid":      func(d drawing) string { return `target = "id"` },
	"xml": func(d drawing) string {
		return `field = "markup", target = "document", xpath = { "//i/@n" = "numbers" }`
	},
}

// checkEveryFilterIsDrawn makes a new built-in filter join the soak.
func (s *soak) checkEveryFilterIsDrawn() {
	for _, spec := range builtin.All().Filters {
		if filterDraws[spec.Name] == nil {
			s.t.Fatalf("the %s filter has no entry in filterDraws", spec.Name)
		}
	}
}

func (d drawing) oneOf(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d drawing) condition() string {
	return d.oneOf(`trace contains "Caused by"`, `trace not contains "absent"`, `deep.a.a.a != nil`, `wide.k7 > 3`, "line matches `app\\d`")
}

// filterType draws a type. A plugin's connection is held in its pipeline's share of the inputs budget,
// and a config with more plugins than fit is refused. At 64 MiB only that of soak.toml fits.
func (d drawing) filterType() string {
	types := slices.Sorted(maps.Keys(filterDraws))
	for {
		kind := d.oneOf(types...)
		if kind != "plugin" {
			return kind
		}
		if *d.plugins < int(*limit/256) {
			*d.plugins++
			return kind
		}
	}
}

// chain returns a list of filters, some of them conditional or in groups.
func (d drawing) chain(length int) string {
	var filters []string
	for range length {
		if length > 2 && d.IntN(8) == 0 {
			filters = append(filters, fmt.Sprintf(`{ when = '%s', then = %s, else = %s }`, d.condition(), d.chain(2), d.chain(1)))
			continue
		}
		kind := d.filterType()
		d.soak.counts["filter "+kind]++
		keys := filterDraws[kind](d)
		if !strings.Contains(keys, "when =") && d.IntN(3) == 0 {
			keys += fmt.Sprintf(`, when = '%s'`, d.condition())
		}
		filters = append(filters, fmt.Sprintf(`{ type = %q, %s }`, kind, keys))
	}
	return "[" + strings.Join(filters, ", ") + "]"
}

// drawPipelines returns the drawn pipelines for the next config. A reload cannot change a pipeline's
// kind of queue, so that follows from the seed alone.
func (s *soak) drawPipelines() string {
	var text strings.Builder
	for i, name := range drawnPipelines {
		d := drawing{Rand: s.random, soak: s, plugins: new(int)}
		queue, ack := `queue = "wal"`+"\n"+`wal.max_size = "16MiB"`, ""
		if (*seed+uint64(i))%2 == 0 {
			queue, ack = `queue = "memory"`, `, ack = "delivered"`
		}
		fmt.Fprintf(&text, `
[[pipeline]]
name = %[1]q
%[2]s
input = [
  { type = "http", listen = "@%[1]s@", codec = "json", wait = "200ms"%[3]s },
  { type = "tcp", name = "crowd", listen = "@%[1]s crowd@" },
]
filter = %[4]s
output = [
  { %[7]s%[5]s },
  { type = "http", name = "spare", url = "@DESTINATION@/spare", when_full = "drop", max_in_flight = %[6]s, batch.max_events = 200 },
]
`, name, queue, ack, d.chain(1+d.IntN(10)), d.oneOf("", `, fields = ["message", "noise"]`), d.oneOf("1", "16", "128"), s.drawOutput(name, i))
	}
	return text.String()
}

// dictionary returns the path of a YAML file with so many addresses.
func (s *soak) dictionary(entries int) string {
	path := filepath.Join(s.files, fmt.Sprintf("owners-%d.yaml", entries))
	var text strings.Builder
	for i := range entries {
		fmt.Fprintf(&text, "\"10.%d.%d.%d\": host-%d\n", i>>16, i>>8&255, i&255, i)
	}
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// richEvent wraps the oracle's text in an event with work for every filter. Now and then one part
// of it is large, wide or deeply nested.
func richEvent(random *rand.Rand, message []byte) []byte {
	frames, keys, depth, items := 2, 8, 4, 1+random.IntN(2)
	switch random.IntN(400) {
	case 0:
		frames = random.IntN(8000)
	case 1:
		keys = random.IntN(20_000)
	case 2:
		depth = random.IntN(500)
	case 3:
		items = random.IntN(100)
	}
	var wide strings.Builder
	for i := range keys {
		fmt.Fprintf(&wide, `,"k%d":%d`, i, i)
	}
	deep := strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
	list := "[0" + strings.Repeat(",1", items) + "]"
	return fmt.Appendf(nil, `{"message":"%s","line":"Oct 10 13:55:36 web-1.example.com app%d: 10.1.2.3 hello there",`+
		`"time":"2026-01-02T03:04:05+01:00","address":"10.0.%d.7","pairs":"a=1 b=\"x y\"","row":"1,\"two\",3","encoded":%q,`+
		`"items":%s,"parts":%[5]s,"deep":%s,"wide":{"first":0%s},"trace":"%sCaused by: e",`+
		`"host.name":"web","host":{"name":"web-1.example.com"},"agent":"Mozilla/5.0 (X11) Firefox/%d.0","markup":"<r>%s</r>"}`,
		message, random.IntN(120), random.IntN(256), deep, list, deep, wide.String(),
		strings.Repeat(`\tat com.example.Job.run(Job.java:42) n=1+%41\n`, frames), random.IntN(500), strings.Repeat("<i n='1'>x</i>", keys/2))
}
