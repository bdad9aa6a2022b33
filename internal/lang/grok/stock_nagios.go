package grok

import "strings"

// nagiosColumn is a value in a line of Nagios's log, and its capture in each mode.
type nagiosColumn struct{ ecs, legacy string }

func nagiosColumns() map[string]nagiosColumn {
	return map[string]nagiosColumn{
		"host":      {"DATA:host.hostname", "nagios_hostname"},
		"service":   {"DATA:service.name", "nagios_service"},
		"host*":     {"GREEDYDATA:host.hostname", "nagios_hostname"},
		"service*":  {"GREEDYDATA:service.name", "nagios_service"},
		"state":     {"DATA:service.state", "nagios_state"},
		"statetype": {"DATA:nagios.log.state_type", "nagios_statetype"},
		"level":     {"DATA:nagios.log.state_type", "nagios_statelevel"},
		"code":      {"INT:nagios.log.attempt:int", "DATA:nagios_statecode"},
		"attempt":   {"INT:nagios.log.attempt:int", "NUMBER:nagios_attempt"},
		"message":   {"GREEDYDATA:message", "nagios_message"},
		"comment":   {"GREEDYDATA:nagios.log.comment", "nagios_comment"},
		"result":    {"GREEDYDATA:nagios.log.check_result", "nagios_check_result"},
		"user":      {"DATA:user.name", "nagios_notifyname"},
		"contact":   {"DATA:nagios.log.notification_command", "nagios_contact"},
		"handler":   {"DATA:nagios.log.event_handler_name", "nagios_event_handler_name"},
		"from":      {"NUMBER:nagios.log.period_from:int", "nagios_unknown1"},
		"to":        {"NUMBER:nagios.log.period_to:int", "nagios_unknown2"},
		"start":     {"NUMBER:nagios.log.start_time", "nagios_start_time"},
		"end":       {"NUMBER:nagios.log.end_time", "nagios_end_time"},
		"fixed":     {"NUMBER:nagios.log.fixed", "nagios_fixed"},
		"trigger":   {"NUMBER:nagios.log.trigger_id", "nagios_trigger_id"},
		"duration":  {"NUMBER:nagios.log.duration:int", "nagios_duration"},
		"author":    {"DATA:user.name", "author"},
		"note":      {"DATA:nagios.log.comment", "comment"},
	}
}

// nagiosLine is a kind of line in Nagios's log: a type or an external command, and values between semicolons.
type nagiosLine struct {
	kind, columns string
	isCommand     bool
}

func (n nagiosLine) name() string {
	if n.isCommand {
		return "NAGIOS_EC_LINE_" + n.kind
	}
	return "NAGIOS_" + n.kind
}

func nagiosLines() []nagiosLine {
	var lines []nagiosLine
	for _, line := range [][2]string{
		{"CURRENT_*_STATE", "host * state statetype code message"},
		{"*_NOTIFICATION", "user host * state contact message"},
		{"*_ALERT", "host * state level attempt message"},
		{"*_FLAPPING_ALERT", "host * state message"},
		{"*_DOWNTIME_ALERT", "host * state comment"},
		{"PASSIVE_*_CHECK", "host * state comment"},
		{"*_EVENT_HANDLER", "host * state level handler"},
	} {
		lines = append(lines,
			nagiosLine{kind: strings.Replace(line[0], "*", "SERVICE", 1), columns: strings.Replace(line[1], "*", "service", 1)},
			nagiosLine{kind: strings.Replace(line[0], "*", "HOST", 1), columns: strings.Replace(line[1], "*", "", 1)})
	}
	lines = append(lines,
		nagiosLine{"TIMEPERIOD_TRANSITION", "service from to", false},
		nagiosLine{"PROCESS_SERVICE_CHECK_RESULT", "host service state result", true},
		nagiosLine{"PROCESS_HOST_CHECK_RESULT", "host state result", true},
		nagiosLine{"SCHEDULE_HOST_DOWNTIME", "host start end fixed trigger duration author note", true})
	for _, verb := range []string{"DISABLE_", "ENABLE_"} {
		lines = append(lines,
			nagiosLine{verb + "SVC_CHECK", "host service", true},
			nagiosLine{verb + "HOST_CHECK", "host", true},
			nagiosLine{verb + "HOST_SVC_NOTIFICATIONS", "host*", true},
			nagiosLine{verb + "HOST_NOTIFICATIONS", "host*", true},
			nagiosLine{verb + "SVC_NOTIFICATIONS", "host service*", true})
	}
	return lines
}

// addNagios adds the lines of Nagios's log, which go-grok lacks.
func (l definitions) addNagios() {
	l["NAGIOSTIME"] = `\[%{NUMBER:timestamp}\]`
	l["NAGIOS_WARNING"] = `Warning:%{SPACE}%{GREEDYDATA:message}`
	l["NAGIOS_TYPE_EXTERNAL_COMMAND"] = "EXTERNAL COMMAND"
	l["NAGIOS_EC_SCHEDULE_SERVICE_DOWNTIME"] = "SCHEDULE_SERVICE_DOWNTIME"
	columns := nagiosColumns()
	choices := []string{"NAGIOS_WARNING"}
	for _, line := range nagiosLines() {
		kind := line.kind
		var values []string
		if line.isCommand {
			kind = "EXTERNAL_COMMAND"
			l["NAGIOS_EC_"+line.kind] = line.kind
			values = append(values, "%{NAGIOS_EC_"+line.kind+":nagios.log.command}")
		}
		for column := range strings.FieldsSeq(line.columns) {
			values = append(values, "%{"+columns[column].ecs+"}")
		}
		l["NAGIOS_TYPE_"+kind] = strings.ReplaceAll(kind, "_", " ")
		l[line.name()] = "%{NAGIOS_TYPE_" + kind + ":nagios.log.type}: " + strings.Join(values, ";")
		choices = append(choices, line.name())
	}
	l["NAGIOSLOGLINE"] = "%{NAGIOSTIME} " + anyOf(choices)
}

func legacyNagios() []renaming {
	renamings := []renaming{rename("NAGIOSTIME", "nagios_epoch"), rename("NAGIOS_WARNING", "nagios_message")}
	columns := nagiosColumns()
	for _, line := range nagiosLines() {
		fields := "nagios_type"
		if line.isCommand {
			fields += " nagios_command"
		}
		for column := range strings.FieldsSeq(line.columns) {
			fields += " " + columns[column].legacy
		}
		renamings = append(renamings, rename(line.name(), fields))
	}
	return renamings
}
