package syslogpri

import (
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestPriority(t *testing.T) {
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"ECS", ``, `{"log":{"syslog":{"priority":"165","facility":{"own":1}}}}`,
			`{"log":{"syslog":{"priority":"165","facility":{"own":1,"code":20,"name":"local4"},"severity":{"code":5,"name":"notice"}}}}`},
		{"missing", `names = "legacy"`, `{}`, `{"syslog_facility_code":1,"syslog_facility":"user-level","syslog_severity_code":5,"syslog_severity":"notice"}`},
		{"labels of one's own", "names = 'legacy'\nseverity_labels = ['panic']", `{"syslog_pri":[0]}`,
			`{"syslog_pri":[0],"syslog_facility_code":0,"syslog_facility":"kernel","syslog_severity_code":0,"syslog_severity":"panic"}`},
		{"too large", `names = "legacy"`, `{"syslog_pri":999}`, `{"syslog_pri":999,"syslog_facility_code":124,"syslog_severity_code":7,"tags":["_syslogpriparsefailure"]}`},
		{"no number", `field = "p"`, `{"p":"x"}`, `{"p":"x","tags":["_syslogpriparsefailure"]}`},
	})
	filtertest.CheckNoAllocations(t, Spec(), ``, `{"log":{"syslog":{"priority":34}}}`)
}
