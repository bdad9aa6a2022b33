package uuid

import (
	"regexp"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

func TestEachEventGetsAnIDOfItsOwn(t *testing.T) {
	filter := settingstest.Build(t, Spec(), "target = 'id'\noverwrite = true")
	form := regexp.MustCompile(`^\{"id":"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"\}$`)
	first, second := filtertest.Run(t, filter, `{"id":1}`), filtertest.Run(t, filter, `{}`)
	if !form.MatchString(first) || !form.MatchString(second) || first == second {
		t.Errorf("got %s and %s", first, second)
	}
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"an ID stays", "target = 'id'\nadd_tags = ['ok']", `{"id":1}`, `{"id":1,"tags":["ok"]}`},
		{"text in the way", `target = "a.id"`, `{"a":"x"}`, `{"a":"x","tags":["_uuidfailure"]}`},
	})
}
