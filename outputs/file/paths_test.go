package file

import (
	"testing"

	"github.com/pipeline/pipeline/core/event"
)

func TestAPathThatNestsStaysBelowItsFolder(t *testing.T) {
	for _, c := range []struct{ template, value, want string }{
		{"out%{a}", "/var/log/a.log", "out/var/log/a.log"},
		{"../out/%{a}", "/var//./log/.a", "../out/var/log/.a"},
		{"/out/app%{a}", ".log", "/out/app.log"},
		{"/out/%{a}", "../../etc/x", "/out/__/__/etc/x"},
		{"/out/%{a}%{a}/x", ".", "/out/__/x"},
		{"/out/..%{a}", "/x", "/out/__/x"},
		{"/out/%{a}../x", "/", "/out/__/x"},
		{"/out/%{a}", "..", "/out/__"},
		{"/out/%{a}", ".", "/out/_"},
		{"/out/%{a}", "", "/out/_"},
		{"/out/%{a}", "b/", "/out/b/_"},
		{"/out/%{a}", "b\x00\n", "/out/b__"},
	} {
		template, err := event.ParseTemplate(c.template)
		if err != nil {
			t.Fatal(err)
		}
		p, err := newPaths(template, "")
		if err != nil {
			t.Fatal(err)
		}
		p.nests = true
		e := event.New()
		e.Set(event.PathOf("a"), event.Text(c.value))
		if got := string(p.append(nil, e)); got != c.want {
			t.Errorf("%s with %q: got %s, want %s", c.template, c.value, got, c.want)
		}
	}
}
