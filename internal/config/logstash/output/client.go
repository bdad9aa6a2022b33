package output

import (
	"strconv"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

// setLogin gives an HTTP output its credentials. As in Logstash, it takes both or neither.
func setLogin(n *plugin.Native, user, password string) {
	if user != "" && password != "" {
		n.Set("auth.user", "user", user)
		n.Set("auth.password", "password", password)
	}
}

func refuseProxy(o *plugin.Options) {
	if v, given := o.Value("proxy"); given && v.String() != "" {
		o.Refuse("set HTTPS_PROXY or HTTP_PROXY in the environment", "proxy")
	}
}

// readStatuses reads a list of HTTP statuses.
func readStatuses(o *plugin.Options, name string) []int {
	var statuses []int
	for _, text := range o.Strings(name) {
		status, err := strconv.Atoi(text)
		if err != nil || status < 100 || status > 599 {
			o.Fail(name, "%q is not an HTTP status", text)
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// readTemplate compiles text in the sprintf format, which is part of an option, for a native output.
func readTemplate(o *plugin.Options, name, text string) event.Template {
	native, err := o.ParseTemplate(name, text).Native()
	o.Check(name, err)
	template, err := event.ParseTemplate(native)
	o.Check(name, err)
	return template
}
