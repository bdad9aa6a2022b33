package settings

import (
	"strings"
	"testing"
)

func TestSuggestOffersOnlyNearNamesAndShortLists(t *testing.T) {
	many := strings.Fields("codec id tags type topics web DATE group_id client_id add_field bootstrap_servers host port path user password")
	for name, want := range map[string]string{
		"topic":            `did you mean "topics"?`,
		"wbe":              `did you mean "web"?`,
		"date":             `did you mean "DATE"?`,
		"bootstrap-server": `did you mean "bootstrap_servers"?`,
		"NOPE":             "none of the 16 valid names is like it: see the list",
		"zk_connect":       "none of the 16 valid names is like it: see the list",
		"ab":               "none of the 16 valid names is like it: see the list",
	} {
		if got := SuggestOrRefer(name, many, "the list"); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	if got := Suggest("other", []string{"web", "audit"}); got != "choose from audit, web" {
		t.Error(got)
	}
}
