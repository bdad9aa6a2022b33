package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// corpusLines is enough lines that no branch predictor learns them.
const corpusLines = 20_000

// corpus is seeded lines to send, each with its newline.
type corpus [][]byte

func newCorpus(line func(*rand.Rand) string) corpus {
	random := rand.New(rand.NewPCG(1, 2))
	lines := make(corpus, corpusLines)
	for i := range lines {
		lines[i] = []byte(line(random) + "\n")
	}
	return lines
}

// blocks joins the lines, so many to a block.
func (c corpus) blocks(lines int) (blocks [][]byte) {
	for i := 0; i+lines <= len(c); i += lines {
		blocks = append(blocks, bytes.Join(c[i:i+lines], nil))
	}
	return blocks
}

func pick[V any](r *rand.Rand, choices ...V) V { return choices[r.IntN(len(choices))] }

func address(r *rand.Rand) string {
	return fmt.Sprintf("%d.%d.%d.%d", 1+r.IntN(222), r.IntN(256), r.IntN(256), 1+r.IntN(254))
}

func method(r *rand.Rand) string { return pick(r, "GET", "GET", "GET", "POST", "PUT", "DELETE") }
func status(r *rand.Rand) int    { return pick(r, 200, 200, 200, 200, 301, 304, 404, 500) }

func urlPath(r *rand.Rand) string {
	return fmt.Sprintf("/%s/%d", pick(r, "api/v1/orders", "static/img", "users", "search/items"), r.IntN(100_000))
}

func accessLine(r *rand.Rand) string {
	return accessLineOf(r, address(r), urlPath(r), pick(r,
		"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/120.0 Safari/537.36",
		"Mozilla/5.0 (Macintosh; Intel Mac OS X 14.2; rv:121.0) Gecko/20100101 Firefox/121.0",
		"Mozilla/5.0 (compatible; ExampleBot/2.1; +https://bot.example.org/about.html)"))
}

// variedAccessLine has host names, IPv6, queries, backslashes and text that is not ASCII.
func variedAccessLine(r *rand.Rand) string {
	return accessLineOf(r,
		pick(r, address(r), fmt.Sprintf("2001:db8::%x:%x", r.IntN(1<<16), r.IntN(1<<16)), fmt.Sprintf("gw-%d.example.net", r.IntN(99))),
		urlPath(r)+pick(r, "?q=caf%C3%A9&page=2", "/größe", "/検索?語=値", ""),
		pick(r, `Tool\x22s agent/1.0 (C:\\Program Files\\Tool) with a rather long tail`,
			"Navigateur/5.0 (système d'exploitation; édition 12) Moteur/537", "浏览器/9.1 (Android 13; 手机) Mobile"))
}

func accessLineOf(r *rand.Rand, client, path, agent string) string {
	return fmt.Sprintf(`%s - %s [%02d/Mar/2025:%02d:%02d:%02d +0000] "%s %s HTTP/1.1" %d %d "%s" "%s"`,
		client, pick(r, "-", "-", "alice"), 1+r.IntN(28), r.IntN(24), r.IntN(60), r.IntN(60), method(r), path, status(r),
		r.IntN(90_000), pick(r, "-", "https://www.example.com/", "https://shop.example.org/cart/checkout"), agent)
}

func jsonLine(r *rand.Rand) string {
	return fmt.Sprintf(`{"ts":"2025-03-%02dT%02d:%02d:%02dZ","level":"%s","ip":"%s","method":"%s","path":"%s",`+
		`"status":%d,"bytes":%d,"took":%.3f,"cached":%t,"ua":"%s"}`,
		1+r.IntN(28), r.IntN(24), r.IntN(60), r.IntN(60), pick(r, "info", "info", "warn", "error"), address(r), method(r),
		urlPath(r), status(r), r.IntN(90_000), r.Float64(), r.IntN(2) == 0,
		pick(r, "Mozilla/5.0 (X11; Linux x86_64)", "curl/8.5.0 (x86_64-pc-linux-gnu)", "okhttp/4.12.0 Android"))
}

// variedJSONLine has nesting, spaces, escapes and text that is not ASCII.
func variedJSONLine(r *rand.Rand) string {
	line := fmt.Sprintf(`{"level":"%s","http":{"method":"%s","status":%d,"peer":{"ip":"%s"}},"ids":[%d,%d,null],"msg":"%s","ua":"%s"}`,
		pick(r, "info", "warn"), method(r), status(r), address(r), r.IntN(1000), r.Int64(),
		pick(r, `user said \"no\"\n\tat Main.run(Main.java:42)`, `Größe überschritten: \u00e9\ud83d\ude00 zurück`, "注文を受け付けました"),
		pick(r, `C:\\Tools\\agent.exe`, "Navigateur/5.0 (édition)"))
	if r.IntN(4) == 0 {
		return strings.NewReplacer(`":`, `": `, `,"`, `, "`).Replace(line)
	}
	return line
}

func wideJSONLine(fields int) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		var line strings.Builder
		for i := range fields - 2 {
			fmt.Fprintf(&line, `"field_%d":"%x",`, i, r.Uint32())
		}
		return `{` + line.String() + `"level":"info","ua":"curl"}`
	}
}

// A check reports whether a delivered line is a right result for some line of a corpus.
type check func(line []byte) bool

func relayed(c corpus) check {
	sent := map[string]bool{}
	for _, line := range c {
		sent[string(line[:len(line)-1])] = true
	}
	return func(line []byte) bool { return sent[string(line)] }
}

// decoded accepts an object that was sent and then edited, with or without a "@timestamp".
func decoded(edit func(map[string]any)) func(corpus) check {
	respell := func(line []byte, edit func(map[string]any)) string {
		var object map[string]any
		if json.Unmarshal(line, &object) != nil {
			return ""
		}
		edit(object)
		text, _ := json.Marshal(object)
		return string(text)
	}
	return func(c corpus) check {
		wanted := map[string]bool{}
		for _, line := range c {
			wanted[respell(line, edit)] = true
		}
		return func(line []byte) bool {
			return wanted[respell(line, func(object map[string]any) { delete(object, "@timestamp") })]
		}
	}
}

// parsed accepts fields, under any names, that hold the client, the path and the agent of one line.
func parsed(c corpus) check {
	byPath := map[string][][2]string{}
	for _, line := range c {
		words, quoted := strings.Fields(string(line)), strings.Split(string(line), `"`)
		byPath[words[6]] = append(byPath[words[6]], [2]string{words[0], quoted[5]})
	}
	return func(line []byte) bool {
		values := map[string]bool{}
		for decoder := json.NewDecoder(bytes.NewReader(line)); ; {
			token, err := decoder.Token()
			if err != nil {
				break
			}
			if text, ok := token.(string); ok {
				values[text] = true
			}
		}
		for value := range values {
			for _, rest := range byPath[value] {
				if values[rest[0]] && values[rest[1]] {
					return !values["message"]
				}
			}
		}
		return false
	}
}
