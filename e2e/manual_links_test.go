package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

var (
	fencedBlock     = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnAnchor   = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// manualPages returns the text of every page without its code blocks, by its path in the checkout.
func manualPages(t *testing.T) map[string]string {
	t.Helper()
	root := harness.Root(t)
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			name := strings.TrimPrefix(path, root+"/")
			pages[name] = fencedBlock.ReplaceAllString(readFromCheckout(t, name), "")
		}
	}
	return pages
}

// anchorsOf returns the anchors that GitHub gives to a page's headings.
func anchorsOf(page string) map[string]bool {
	anchors := map[string]bool{}
	for _, heading := range markdownHeading.FindAllStringSubmatch(page, -1) {
		words := notInAnAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		base := strings.ReplaceAll(words, " ", "-")
		anchor := base
		for repeat := 1; anchors[anchor]; repeat++ {
			anchor = fmt.Sprintf("%s-%d", base, repeat)
		}
		anchors[anchor] = true
	}
	return anchors
}

func TestEveryLinkInTheManualLeadsToAFileAndAHeading(t *testing.T) {
	t.Parallel()
	pages := manualPages(t)
	for name, page := range pages {
		for _, link := range markdownLink.FindAllStringSubmatch(page, -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(link[1], "#")
			target := name
			if file != "" {
				target = filepath.Join(filepath.Dir(name), file)
			}
			if _, err := os.Stat(filepath.Join(harness.Root(t), target)); err != nil {
				t.Errorf("%s links to %s: %v", name, link[1], err)
			} else if hasAnchor && !anchorsOf(pages[target])[anchor] {
				t.Errorf("%s links to %s, but that page has no such heading", name, link[1])
			}
		}
	}
}

func TestReadmeListsEveryPageOfTheManual(t *testing.T) {
	t.Parallel()
	pages := manualPages(t)
	_, index, _ := strings.Cut(pages["README.md"], "\n## Manual\n")
	for name := range pages {
		if strings.HasPrefix(name, "docs/") && !strings.Contains(index, "("+name+")") {
			t.Errorf("the index in README.md lacks %s", name)
		}
	}
}
