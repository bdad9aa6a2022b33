package grok

import "slices"

func legacyBasics() []renaming {
	const seconds = `:?%{MINUTE}:?%{SECOND}`
	return []renaming{
		rename("EMAILLOCALPART", "", "…", `[A-Za-z][\w+-=]+`),
		rename("URIHOST", "port", "%{POSINT}", "«POSINT»"),
		rename("URIPATHPARAM", "", `(?:\?…`, `%{URIPARAM}?`),
		rename("URI", "", `(?:%{URIPATH}…`, `%{URIPATHPARAM}?`),
		rename("SYSLOGPROG", "program pid"),
		rename("SYSLOGFACILITY", "facility priority"),
		rename("SYSLOGBASE", "timestamp logsource"),
		rename("SYSLOGBASE2", "timestamp timestamp8601 logsource", `(?: %{SYSLOGFACILITY})…»)?`, ` (?:%{SYSLOGFACILITY} )?«SYSLOGHOST»+`),
		rename("SYSLOGPAMSESSION", "message pam_module pam_caller pam_session_state username pam_by", `.*)`, `(?: by «GREEDYDATA»)?.*)`),
		rename("CRONLOG", "user action message"),
		rename("SYSLOG5424PRI", "syslog5424_pri"),
		rename("SYSLOG5424BASE", "syslog5424_ver syslog5424_ts|- syslog5424_host|- -|syslog5424_app "+
			"-|SYSLOG5424PRINTASCII:syslog5424_proc -|syslog5424_msgid syslog5424_sd|-"),
		rename("SYSLOG5424LINE", "syslog5424_msg"),
		rename("JAVASTACKTRACEPART", "class method file NUMBER:line"),
		rename("CATALINA_DATESTAMP", "", "%{YEAR}", "20%{YEAR}", ":%{MINUTE}:%{SECOND}", seconds).of("CATALINA7_DATESTAMP"),
		rename("CATALINALOG", "CATALINA_DATESTAMP:timestamp class logmessage", "(?: «JAVAMETHOD»…:)?", "").of("CATALINA7_LOG"),
		rename("TOMCAT_DATESTAMP", "", "%{YEAR}", "20%{YEAR}", ":%{MINUTE}…", seconds+" %{ISO8601_TIMEZONE}").of("TOMCATLEGACY_DATESTAMP"),
		rename("TOMCATLOG", "TOMCAT_DATESTAMP:timestamp level class logmessage").of("TOMCATLEGACY_LOG"),
		rename("MCOLLECTIVE", "timestamp pid event_level"),
		rename("RUBY_LOGGER", "timestamp pid loglevel progname message"),
		rename("RCONTROLLER", "controller action"),
		rename("RAILS3HEAD", "verb request clientip timestamp"),
		rename("RPROCESSING", "format params"),
		rename("RAILS3FOOT", "NUMBER:response totalms"),
		rename("RAILS3PROFILE", "viewms activerecordms activerecordms"),
		rename("RAILS3", "context"),
	}
}

func legacyServers() []renaming {
	const (
		request    = "verb request httpversion rawrequest"
		connection = "ts uid orig_h orig_p resp_h resp_p "
		frontend   = "client_ip client_port accept_date frontend_name backend_name server_name "
		counts     = " termination_state actconn feconn beconn srvconn NOTSPACE:retries srv_queue backend_queue"
		header     = "syslog_timestamp timestamp8601 syslog_server "
	)
	orRaw := []string{"«NUMBER»)?", "«NUMBER»)?|«DATA»"}
	return []renaming{
		rename("HTTPD_COMMONLOG", "clientip ident auth timestamp "+request+" -|NUMBER:response -|NUMBER:bytes", "%{DATA}", "«DATA»"),
		rename("HTTPD_COMBINEDLOG", "referrer agent", `"«DATA»" "«DATA»"`, "«QS» «QS»"),
		rename("HTTPD20_ERRORLOG", "timestamp loglevel clientip message"),
		rename("HTTPD24_ERRORLOG", "timestamp module loglevel pid NUMBER:tid proxy_errorcode proxy_message clientip clientport errorcode message",
			"(?::«POSINT»)?", ":«POSINT»"),

		rename("S3_REQUEST_LINE", request, orRaw...),
		rename("S3_ACCESS_LOG", "owner bucket timestamp clientip requester request_id operation key _ response:int|- -|error_code "+
			"bytes:int|- object_size:int|- request_time_ms:int|- turnaround_time_ms:int|- referrer|- agent -|version_id",
			`"«DATA»" "«DATA»"…`, `«QS» (?:"?«QS»"?|-) «NOTSPACE»`),
		rename("ELB_URIPATHPARAM", "path params", `(?:\?«URIQUERY»)`, "«URIPARAM»"),
		rename("ELB_URI", "proto _ urihost", "@)?(?:(?:«IPORHOST»…", "@)?«URIHOST»?%{ELB_URIPATHPARAM}?"),
		rename("ELB_REQUEST_LINE", request, orRaw...),
		rename("ELB_ACCESS_LOG", "timestamp elb clientip clientport:int backendip backendport:int request_processing_time:float "+
			"backend_processing_time:float response_processing_time:float response:int -|backend_response:int received_bytes:int bytes:int",
			"(?:«IP»:", "(?:«IP»::?", `(?: "«DATA»"…`, "").of("ELB_V1_HTTP_LOG"),
		rename("CLOUDFRONT_ACCESS_LOG", "timestamp WORD:x_edge_location NUMBER:sc_bytes:int|- clientip cs_method cs_host cs_uri_stem NUMBER:sc_status:int"+
			greedy("referrer agent cs_uri_query cookies")+"x_edge_result_type x_edge_request_id x_host_header cs_protocol cs_bytes:int"+
			greedy("time_taken:float x_forwarded_for ssl_protocol ssl_cipher x_edge_response_result_type"), `(?:\t(?:-|HTTP…`, ""),

		rename("BIND9", "timestamp loglevel clientip clientport query query querytype dns",
			"«BIND9_CATEGORY»", "queries", "«»…«DATA»)?", "IN «GREEDYDATA»"),

		rename("BRO_HTTP", connection+"trans_depth"+greedy("method domain uri referrer user_agent")+"request_body_len response_body_len"+
			greedy("status_code status_msg info_code info_msg filename bro_tags username password proxied orig_fuids orig_mime_types resp_fuids resp_mime_types")),
		rename("BRO_DNS", connection+"proto trans_id"+greedy("query qclass qclass_name qtype qtype_name rcode rcode_name AA TC RD RA Z answers TTLs rejected")),
		rename("BRO_CONN", connection+"proto GREEDYDATA:service duration NUMBER:orig_bytes NUMBER:resp_bytes"+
			greedy("conn_state local_orig missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes tunnel_parents"), `(?:«BRO_BOOL»\t)?`, ""),
		rename("BRO_FILES", "ts fuid tx_hosts rx_hosts NOTSPACE:conn_uids"+greedy("source depth analyzers mime_type filename duration local_orig is_orig "+
			"seen_bytes total_bytes missing_bytes overflow_bytes timedout parent_fuid md5 sha1 sha256 extracted")),

		rename("EXIM_FLAGS", "", "|<>", ""),
		rename("EXIM_DATE", "exim_year exim_month exim_day exim_time", "…", "«YEAR»-«MONTHNUM»-«MONTHDAY» «TIME»"),
		rename("EXIM_PID", "pid"),
		rename("EXIM_REMOTE_HOST", "remote_hostname remote_heloname remote_host remote_port"),
		rename("EXIM_INTERFACE", "exim_interface exim_interface_port"),
		rename("EXIM_PROTOCOL", "protocol"),
		rename("EXIM_MSG_SIZE", "exim_msg_size"),
		rename("EXIM_HEADER_ID", "exim_header_id"),
		rename("EXIM_SUBJECT", "exim_subject", `"«…»"`, "«QS»"),
		rename("EXIM_UNKNOWN_FIELD", "", "%{QUOTEDSTRING}|", ""),
		rename("EXIM_MESSAGE_ARRIVAL", "timestamp exim_msgid exim_flags exim_status exim_sender_email exim_recipient_email", "(?: from …)?", ""),

		rename("HAPROXYTIME", "haproxy_hour haproxy_minute haproxy_second", "…%{SECOND}", "«HOUR»:«MINUTE»:«SECOND»"),
		rename("HAPROXYDATE", "haproxy_monthday haproxy_month haproxy_year haproxy_time haproxy_milliseconds", "…", "«MONTHDAY»/«MONTH»/«YEAR»:«HAPROXYTIME».«INT»"),
		rename("HAPROXYCAPTUREDREQUESTHEADERS", "captured_request_headers"),
		rename("HAPROXYCAPTUREDRESPONSEHEADERS", "captured_response_headers"),
		rename("HAPROXYHTTPBASE", frontend+"time_request time_queue time_backend_connect time_backend_response time_duration http_status_code "+
			"NOTSPACE:bytes_read captured_request_cookie captured_response_cookie"+counts+" http_verb http_proto http_user http_host http_request http_version",
			`(?: \{`, ` (?:\{`, `(?: \{`, `)? ?(?:\{`, `)?)?(?: "`, `)? ?(?:"(?:`, `"?)?`, `)?"?)`,
			"«HAPROXYURI»", "(?:«URIPROTO»://)?(?:«USER»(?::[^@]*)?@)?«URIHOST»?«URIPATHPARAM»?"),
		rename("HAPROXYHTTP", header),
		rename("HAPROXYTCP", header+frontend+"time_queue time_backend_connect time_duration NOTSPACE:bytes_read"+counts),

		rename("MONGO_LOG", "timestamp component message"),
		rename("MONGO_SLOWQUERY", "_ database collection query ntoreturn ntoskip nscanned nreturned duration",
			"ntoskip", "%{WORD}", "nscanned", "%{WORD}", ".*? nreturned", ".*nreturned", ".*? «INT»", `..+ «»\d+)`),
		rename("MONGO3_COMPONENT", "", "%{WORD}", "%{WORD}|-"),
		rename("MONGO3_LOG", "timestamp severity component context message"),
		rename("POSTGRESQL", "timestamp _ user_id connection_id pid"),
		rename("REDISLOG", "pid timestamp", `\*`, `\* `),
		rename("REDISMONLOG", "timestamp database client NUMBER:port command params"),
		rename("SQUID3", "timestamp duration client_address cache_result NONNEGINT:status_code NUMBER:bytes request_method url user|- "+
			"hierarchy_code server|- content_type", "|0|000", ""),
	}
}

func legacyBacula() []renaming {
	fatal := []string{"[Ee]", "e"}
	date := []string{"«BACULA_TIMESTAMP»", "%{MONTHDAY}-%{MONTH}-%{YEAR} %{HOUR}:%{MINUTE}"}
	unquoted := []string{`"?`, ``, `"?`, ``}
	const peer = "client HOSTNAME:_ _ berror"
	messages := []renaming{
		rename("MAX_CAPACITY", "_ device _", ".?", ""),
		rename("END_VOLUME", "volume _ _", date...),
		rename("NEW_VOLUME", "volume"),
		rename("NEW_LABEL", "volume device _", "(?:file )?", ""),
		rename("WROTE_LABEL", "volume _ _"),
		rename("NEW_MOUNT", "volume device _", date...),
		rename("NOOPEN", "berror"),
		rename("NOOPENDIR", "_ berror", unquoted...),
		rename("NOSTAT", "_ berror"),
		rename("NOJOBS", "volume"),
		rename("ALL_RECORDS_PRUNED", "volume", ".*?", ""),
		rename("PRUNED_JOBS", "client"),
		rename("PRUNED_FILES", "client"),
		rename("STARTJOB", "job"),
		rename("STARTRESTORE", "job"),
		rename("USEDEVICE", "device"),
		rename("DIFF_FS", "", `\s*`, `\s+`),
		rename("JOBEND", "elapsed"),
		rename("VOLUME_PREVWRITTEN", "volume", `"?`, `"`, `"?`, `"`),
		rename("READYAPPEND", "volume _"),
		rename("CANCELLING", "_"),
		rename("MARKCANCEL", "_ job"),
		rename("CLIENT_RBJ", "runjob"),
		rename("MAXSTART", "", fatal...),
		rename("DUPLICATE", "duplicate", fatal...),
		rename("NOJOBSTAT", "", fatal...),
		rename("FATAL_CONN", peer, fatal...),
		rename("NO_CONNECT", peer),
		rename("NO_AUTH", "", `"?…"?`, "%{DATA}"),
	}
	for i := range messages {
		messages[i].name = "BACULA_LOG_" + messages[i].name
	}
	return slices.Concat(messages, []renaming{
		rename("BACULA_TIMESTAMP", "", "(?:-%{YEAR})?", ""),
		rename("BACULA_HOST", "", "…", `[A-Za-z\d-]+`),
		rename("BACULA_LOGLINE", "bts hostname jobid"),
	})
}
