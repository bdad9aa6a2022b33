package grok

import "strings"

// addBacula adds the messages of Bacula's log, which go-grok lacks.
func (l definitions) addBacula() {
	for _, name := range []string{"VOLUME", "DEVICE", "VERSION", "JOB"} {
		l["BACULA_"+name] = `%{USER}`
	}
	l["BACULA_HOST"] = `%{HOSTNAME}`
	l["BACULA_DEVICEPATH"] = `%{UNIXPATH}`
	l["BACULA_CAPACITY"] = `%{INT}{1,3}(?:,%{INT}{3})*`
	l["BACULA_TIMESTAMP"] = `%{MONTHDAY}-%{MONTH}(?:-%{YEAR})? %{HOUR}:%{MINUTE}`
	parts := strings.NewReplacer(
		"<volume>", `%{BACULA_VOLUME:bacula.volume.name}`,
		"<device>", `"%{BACULA_DEVICE:bacula.volume.device}"`,
		"<path>", `\(%{BACULA_DEVICEPATH:bacula.volume.path}\)`,
		"<time>", `%{BACULA_TIMESTAMP:bacula.timestamp}`,
		"<client>", `%{BACULA_HOST:bacula.client.name}`,
		"<job>", `%{BACULA_JOB:bacula.job.name}`,
		"<other>", `%{INT:bacula.job.other_id}`,
		"<host>", `%{IPORHOST:client.address}`,
		"<port>", `:%{POSINT:client.port:int}`,
		"<file>", `%{DATA:file.path}`,
		"<error>", `ERR=%{GREEDYDATA:error.message}`,
		"<fatal>", `Fatal [Ee]rror:`,
	)
	const peer = `connect to (?:Client: <client>|Storage daemon) on <host><port>. <error>`
	var choices []string
	for _, message := range [][2]string{
		{"MAX_CAPACITY", `User defined maximum volume capacity %{BACULA_CAPACITY:bacula.volume.max_capacity} exceeded on device <device> <path>.?`},
		{"END_VOLUME", `End of medium on Volume "<volume>" Bytes=%{BACULA_CAPACITY:bacula.volume.bytes} Blocks=%{BACULA_CAPACITY:bacula.volume.blocks} at <time>.`},
		{"NEW_VOLUME", `Created new Volume "<volume>" in catalog.`},
		{"NEW_LABEL", `Labeled new Volume "<volume>" on (?:file )?device <device> <path>.`},
		{"WROTE_LABEL", `Wrote label to prelabeled Volume "<volume>" on device <device> <path>`},
		{"NEW_MOUNT", `New volume "<volume>" mounted on device <device> <path> at <time>.`},
		{"NOOPEN", `\s*Cannot open %{DATA}: <error>`},
		{"NOOPENDIR", `\s*Could not open directory "?<file>"?: <error>`},
		{"NOSTAT", `\s*Could not stat <file>: <error>`},
		{"NOJOBS", `There are no more Jobs associated with Volume "<volume>". Marking it purged.`},
		{"ALL_RECORDS_PRUNED", `.*?All records pruned from Volume "<volume>"; marking it "Purged"`},
		{"BEGIN_PRUNE_JOBS", `Begin pruning Jobs older than %{INT} month %{INT} days .`},
		{"BEGIN_PRUNE_FILES", `Begin pruning Files.`},
		{"PRUNED_JOBS", `Pruned %{INT} Jobs* for client <client> from catalog.`},
		{"PRUNED_FILES", `Pruned Files from %{INT} Jobs* for client <client> from catalog.`},
		{"ENDPRUNE", `End auto prune.`},
		{"STARTJOB", `Start Backup JobId %{INT}, Job=<job>`},
		{"STARTRESTORE", `Start Restore Job <job>`},
		{"USEDEVICE", `Using Device <device>`},
		{"DIFF_FS", `\s*%{UNIXPATH} is a different filesystem. Will not descend from %{UNIXPATH} into it.`},
		{"JOBEND", `Job write elapsed time = %{DATA:bacula.job.elapsed_time}, Transfer rate = %{NUMBER} [KMG]? Bytes/second`},
		{"NOPRUNE_JOBS", `No Jobs found to prune.`},
		{"NOPRUNE_FILES", `No Files found to prune.`},
		{"VOLUME_PREVWRITTEN", `Volume "?<volume>"? previously written, moving to end of data.`},
		{"READYAPPEND", `Ready to append to end of Volume "<volume>" size=%{INT:bacula.volume.size:int}`},
		{"CANCELLING", `Cancelling duplicate JobId=<other>.`},
		{"MARKCANCEL", `JobId %{INT:bacula.job.id}, Job <job> marked to be canceled.`},
		{"CLIENT_RBJ", `shell command: run ClientRunBeforeJob "%{GREEDYDATA:bacula.job.client_run_before_command}"`},
		{"VSS", `(?:Generate )?VSS (?:Writer)?`},
		{"MAXSTART", `<fatal> Job canceled because max start delay time exceeded.`},
		{"DUPLICATE", `<fatal> JobId <other> already running. Duplicate job not allowed.`},
		{"NOJOBSTAT", `<fatal> No Job status returned from FD.`},
		{"FATAL_CONN", `<fatal> bsock.c:133 Unable to ` + peer},
		{"NO_CONNECT", `Warning: bsock.c:127 Could not ` + peer},
		{"NO_AUTH", `Fatal error: Unable to authenticate with File daemon at "?<host>(?:<port>)?"?. Possible causes:`},
		{"NOSUIT", `No prior or suitable Full backup found in catalog. Doing FULL backup.`},
		{"JOB", `(?:Error: )?Bacula %{BACULA_HOST} %{BACULA_VERSION} \(%{BACULA_VERSION}\):`},
		{"NOPRIOR", `No prior Full backup Job record found.`},
	} {
		name := "BACULA_LOG_" + message[0]
		l[name] = parts.Replace(message[1])
		choices = append(choices, name)
	}
	l["BACULA_LOG"] = `%{BACULA_TIMESTAMP:timestamp} %{BACULA_HOST:host.hostname}(?: JobId %{INT:bacula.job.id})?:? ` + anyOf(choices)
	l["BACULA_LOGLINE"] = `%{BACULA_LOG}`
}

// anyOf returns a pattern that matches the first of the named ones that fits.
func anyOf(names []string) string { return "(?:%{" + strings.Join(names, "}|%{") + "})" }
