package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var tomlBlock = regexp.MustCompile("(?ms)^[ \t]*```toml[ \t]*\n(.*?)^[ \t]*```")

// PublishedConfigs returns every config that the project shows its users, by where it stands: the
// files, and the toml blocks of the README and the manual.
func PublishedConfigs(t T) map[string]string {
	t.Helper()
	configs, root := map[string]string{}, Root(t)
	for _, pattern := range []string{"*", "docs/*.md", "examples/*.toml", "packaging/*.toml", "packaging/*/*.toml"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern)) // no match is the failure
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			if ext := filepath.Ext(path); ext != ".md" && ext != ".toml" {
				continue
			}
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatalf("%v", err)
			}
			name, text := strings.TrimPrefix(path, root+"/"), string(content)
			if filepath.Ext(path) == ".toml" {
				configs[name] = text
				continue
			}
			for _, at := range tomlBlock.FindAllStringSubmatchIndex(text, -1) {
				configs[fmt.Sprintf("%s:%d", name, 1+strings.Count(text[:at[0]], "\n"))] = text[at[2]:at[3]]
			}
		}
	}
	return configs
}
