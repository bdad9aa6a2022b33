package grok

import "strings"

// addZeek adds Zeek's logs. They are those that go-grok has under Zeek's old name, Bro, with more columns.
func (l definitions) addZeek() {
	for _, name := range []string{"BOOL", "DATA", "HTTP", "DNS", "CONN", "FILES"} {
		l["ZEEK_"+name] = strings.ReplaceAll(l["BRO_"+name], "%{BRO_", "%{ZEEK_")
	}
	column := func(capture string) string { return `\t(?:-|%{` + capture + `})` }
	after := func(name, field, capture string) amendment {
		return amendment{name, field + "})", field + "})" + column(capture)}
	}
	l.amend([]amendment{
		after("ZEEK_HTTP", "referrer", "NUMBER:http.version"),
		after("ZEEK_HTTP", "user_agent.original", "ZEEK_DATA:zeek.http.origin"),
		after("ZEEK_HTTP", "orig_fuids", "ZEEK_DATA:zeek.http.orig_filenames"),
		after("ZEEK_HTTP", "resp_fuids", "ZEEK_DATA:zeek.http.resp_filenames"),
		{"ZEEK_HTTP", column("ZEEK_DATA:zeek.http.filename"), ""},
		after("ZEEK_DNS", "dns.id:int", "NUMBER:zeek.dns.rtt:float"),
		{"ZEEK_CONN", `(?:(?:-|%{ZEEK_BOOL:zeek.connection.local_resp})\t)?`, `(?:-|%{ZEEK_BOOL:zeek.connection.local_resp})\t`},
		{"ZEEK_CONN", `\(empty\)`, `-`},
		{"ZEEK_FILES", column("IP:server.ip"), `\t%{ZEEK_FILES_TX_HOSTS}`},
		{"ZEEK_FILES", column("IP:client.ip"), `\t%{ZEEK_FILES_RX_HOSTS}`},
	})
	for _, flag := range []string{"ZEEK_BOOL:zeek.dns.AA", "ZEEK_BOOL:zeek.dns.TC", "ZEEK_BOOL:zeek.dns.RD", "ZEEK_BOOL:zeek.dns.RA", "NONNEGINT:zeek.dns.Z:int"} {
		l.amend([]amendment{{"ZEEK_DNS", column(flag), `\t%{` + flag + `}`}})
	}
	l["ZEEK_CONN"] += "(?:" + column("COMMONMAC:source.mac") + column("COMMONMAC:destination.mac") + ")?"
	l["ZEEK_FILES"] += "(?:" + column("ZEEK_BOOL:zeek.files.extracted_cutoff") + column("INT:zeek.files.extracted_size:int") + ")?"
	hosts := func(first, all string) string {
		return `-|%{IP:` + first + `}|(?<` + all + `>%{IP:` + first + `}(?:[,\s]%{IP})+)`
	}
	l["ZEEK_FILES_TX_HOSTS"] = hosts("server.ip", "zeek.files.tx_hosts")
	l["ZEEK_FILES_RX_HOSTS"] = hosts("client.ip", "zeek.files.rx_hosts")
}
