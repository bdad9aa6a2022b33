//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// validateConfigs prints the first fault of each config by the schema, which it checks first.
const validateConfigs = `
import json, sys, tomllib, jsonschema
given = json.load(sys.stdin)
jsonschema.Draft7Validator.check_schema(given["schema"])
errors = jsonschema.Draft7Validator(given["schema"]).iter_errors
faults = {name: jsonschema.exceptions.best_match(errors(tomllib.loads(text))) for name, text in given["configs"].items()}
json.dump({name: fault.message for name, fault in faults.items() if fault}, sys.stdout)
`

func TestSchemaTakesEveryPublishedConfigAndRefusesMistakes(t *testing.T) {
	configs := harness.PublishedConfigs(t)
	const valid = `[[pipeline]]
name = "web"
input = { type = "tcp", listen = ":5000", max_connections = "${MOST:9}", codec = "json" }
filter = [{ when = "a", then = [{ type = "mutate", set = { a.b = "c" } }], else = { type = "drop" } }]
output = [{ type = "opensearch", urls = "http://search", index = "logs", batch = { linger = "1s", max_events = 5 } }]`
	configs["valid"] = valid
	configs["several files"] = `include = "conf.d/*.toml"
admin.token = { file = "token" }
[[pipeline]]
name = "legacy"
logstash = "conf.d"
[[pipeline]]
name = "web"
input.type = "stdin"
filter = [{ when = "a", type = "drop" }, { else = true, when = "b", then.type = "json" }, { else = true, type = "kv" }]
output = [{ when = "a", type = "stdout" }, { else = true, type = "null" }]`
	mistakes := map[string]string{"listen": "lisen", `"json"`: `"jsno"`, `"tcp"`: `"tpc"`, `"1s"`: `"1"`, "= 5": "= 0",
		"set =": "sett =", `name = "web"`: "", `type = "drop"`: `when = "b"`}
	for right, wrong := range mistakes {
		configs[right] = strings.Replace(valid, right, wrong, 1)
	}
	encoded, _ := json.Marshal(configs)
	validate := exec.Command("python3", "-c", validateConfigs)
	validate.Stdin = strings.NewReader(fmt.Sprintf(`{"schema": %s, "configs": %s}`, harness.Run(t, t.TempDir(), "", "schema").Stdout, encoded))
	var faults map[string]string
	if err := json.Unmarshal([]byte(runTool(t, validate)), &faults); err != nil {
		t.Fatal(err)
	}
	for name := range configs {
		if _, mistaken := mistakes[name]; mistaken != (faults[name] != "") {
			t.Errorf("%s: the fault is %q", name, faults[name])
		}
	}
}
