package syslog

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/leodido/go-syslog/v4/rfc5424"
	"pgregory.net/rapid"
)

var (
	now  = time.Date(2026, time.June, 15, 12, 0, 0, 0, time.UTC)
	zone = time.FixedZone("east", 2*60*60)
)

type fields struct {
	Timestamp string `json:"@timestamp"`
	Message   string
	Host      struct{ Hostname string }
	Process   struct {
		Name string
		PID  json.Number
	}
	Log struct {
		Syslog struct {
			Priority       uint8
			ProcID, MsgID  string
			StructuredData map[string]map[string]any `json:"structured_data"`
		}
	}
}

func object(message string, now time.Time) string {
	var p Parser
	p.Parse([]byte(message), now, zone)
	return string(p.AppendFields([]byte("{"))) + "}"
}

func parse(t interface{ Fatalf(string, ...any) }, message string, now time.Time) (f fields) {
	if err := json.Unmarshal([]byte(object(message, now)), &f); err != nil {
		t.Fatalf("%q gave %s: %v", message, object(message, now), err)
	}
	return f
}

func TestAFullMessageHasLogstashsFields(t *testing.T) {
	got := object(`<165>1 2003-10-11T22:14:15.003-07:00 web.example.com app 042 ID47 `+
		`[a@1 ip="1" q="\"\\\]\n" ip="2"][b][a@1 z=""] `+"\uFEFFsaid \"hi\"", now)
	want := `{"@timestamp":"2003-10-12T05:14:15.003Z","message":"said \"hi\"","host":{"hostname":"web.example.com"},` +
		`"process":{"name":"app","pid":42},"log":{"syslog":{"priority":165,"facility":{"code":20,"name":"local4"},` +
		`"severity":{"code":5,"name":"Notice"},"version":"1","msgid":"ID47",` +
		`"structured_data":{"a@1":{"ip":["1","2"],"q":"\"\\]\\n","z":""},"b":{}}}}}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheHeadersOfRealDevicesAreRead(t *testing.T) {
	const at = "2026-06-05T08:04:05.000Z"
	for message, want := range map[string]string{ // time|host|program|process|text
		"<34>Jun  5 10:04:05 box su: failed":                                    at + "|box|su||failed",
		"<34>Jun 05 10:04:05 box postfix/smtpd[7]:  two spaces":                 at + "|box|postfix/smtpd|7| two spaces",
		"<34>Jun 5 10:04:05 sshd[7]: no host":                                   at + "||sshd|7|no host",
		"<34>Jun  5 10:04:05 2001:db8::1 cron[7] no colon":                      at + "|2001:db8::1|cron|7|no colon",
		"<34>Jun  5 10:04:05 box app:tight":                                     at + "|box|app||tight",
		"<34>Jun  5 10:04:05 box last message repeated 2 times":                 at + "|box|||last message repeated 2 times",
		"<34>Jun  5 10:04:05 box CEF:0|Vendor|Product":                          at + "|box|||CEF:0|Vendor|Product",
		"<34>Jun  5 10:04:05 box https://example.com/ is up":                    at + "|box|||https://example.com/ is up",
		`<34>Jun  5 10:04:05 box {"a": 1}`:                                      at + `|box|||{"a": 1}`,
		"<34>JUN  5 10:04:05 2026 box app: year last":                           at + "|box|app||year last",
		"<13>Fri Jun  5 10:04:05 2026 box app: weekday":                         at + "|box|app||weekday",
		"Jun  5 10:04:05 box app: from a file":                                  at + "|box|app||from a file",
		"<34>2026-06-05T09:04:05+01:00 box app[x]: rsyslog":                     at + "|box|app|x|rsyslog",
		"<34> 2026-06-05 10:04:05 box app: no zone":                             at + "|box|app||no zone",
		"<166>Jun 05 2026 10:04:05 asa : %ASA-6-302013: Built":                  at + "|asa|%ASA-6-302013||Built",
		"<189>52: *Jun  5 08:04:05.000 UTC: %SYS-5-CONFIG_I: Configured":        at + "||%SYS-5-CONFIG_I||Configured",
		"<189>52: edge: .Jun  5 10:04:05 CEST: %LINK-3-UPDOWN: Interface":       at + "|edge|%LINK-3-UPDOWN||Interface",
		"<189>41: 000037: Jun  5 10:04:05.000: %SYS-5-CONFIG_I: saved":          at + "||%SYS-5-CONFIG_I||saved",
		"<189>41: sw-1: 000037: Jun  5 10:04:05: %SYS-5-CONFIG_I: saved":        at + "|sw-1|%SYS-5-CONFIG_I||saved",
		"<189>41: 000037: sw-1: *Jun  5 10:04:05: %SYS-5-CONFIG_I: saved":       at + "|sw-1|%SYS-5-CONFIG_I||saved",
		"<189>41: Jun  5 10:04:05.000 Paris: %SYS-5-CONFIG_I: saved":            at + "||%SYS-5-CONFIG_I||saved",
		"<189>41: Jun  5 2026 10:04:05 summer-2: %SYS-5-CONFIG_I: saved":        at + "||%SYS-5-CONFIG_I||saved",
		"<189>41: Jun  5 04:04:05 EDT: OSPF-1 ADJ: up":                          at + "||||OSPF-1 ADJ: up",
		"<189>41: Jun  5 16:04:05 GMT+8: %SYS-5-CONFIG_I: saved":                at + "||%SYS-5-CONFIG_I||saved",
		"<189>41: sw-1: 000037: %SYS-5-CONFIG_I: no time":                       "|sw-1|%SYS-5-CONFIG_I||no time",
		"<189>41: %SYS-5-CONFIG_I: no time":                                     "||%SYS-5-CONFIG_I||no time",
		"<189>41: 000037: 1w2d: %SYS-5-CONFIG_I: uptime":                        "||||1w2d: %SYS-5-CONFIG_I: uptime",
		"<189>Jun  5 10:04:05 sw-1: %SYS-5-CONFIG_I: saved":                     at + "|sw-1|%SYS-5-CONFIG_I||saved",
		"<189>nx-1: 2026 Jun  5 08:04:05.000 UTC: %ETHPORT-5-IF_UP: up":         at + "|nx-1|%ETHPORT-5-IF_UP||up",
		"<189>: 2026 Jun  5 10:04:05 Berlin: %ETHPORT-5-IF_UP: up":              at + "||%ETHPORT-5-IF_UP||up",
		"<189>2026 Jun  5 10:04:05 nx-1 %ETHPORT-5-IF_UP: up":                   at + "|nx-1|%ETHPORT-5-IF_UP||up",
		"<14>app: 2026-06-05 10:04:05 its own time":                             "||app||2026-06-05 10:04:05 its own time",
		"<190>2026-06-05 11:04:05 +03:00 box app: offset":                       at + "|box|app||offset",
		"<190>2026-06-05 01:04:05 -0700 PDT box app: both":                      at + "|box|app||both",
		"<190>2026-06-05 08:04:05 UTC box app: word":                            at + "|box|app||word",
		"<190>Jun  5 2026 16:04:05+08:00 box app: attached":                     at + "|box|app||attached",
		"<190>Jun  5 02:34:05 -0530 2026 box app: year last":                    at + "|box|app||year last",
		"<190>Jun  5 17:04:05 JST box app: one meaning":                         at + "|box|app||one meaning",
		"<190>Jun  5 10:04:05 CST box app: several meanings":                    at + "|box|app||several meanings",
		"<190>Jun  5 10:04:05 WEST app[7]: a host":                              at + "|WEST|app|7|a host",
		"<190>Jun  5 10:04:05 UTC-box app: a host":                              at + "|UTC-box|app||a host",
		"Jun  5 10:04:05 box/box crond(pam_unix)[29]: chained":                  at + "|box|crond(pam_unix)|29|chained",
		"Jun  5 10:04:05 src@box/192.0.2.1 app: chained":                        at + "|box|app||chained",
		"Jun  5 10:04:05 #8#/#8# app: anonymised":                               at + "|#8#|app||anonymised",
		"<189>nx-1: 2026 Jun  5 08:04:05 UTC: last message repeated":            at + "|nx-1|||last message repeated",
		"Jun  5 10:04:05 postfix/smtpd: no host":                                at + "||postfix/smtpd||no host",
		"Jun  5 10:04:05 box Example Editor[144]: saved":                        at + "|box|Example Editor|144|saved",
		"Jun  5 10:04:05 box Example Web Helper (GPU)[144]: saved":              at + "|box|Example Web Helper (GPU)|144|saved",
		"Jun  5 10:04:05 box could not read from slot[3]: empty":                at + "|box|||could not read from slot[3]: empty",
		"Jun  5 10:04:05 box disk error: retrying":                              at + "|box|||disk error: retrying",
		"<189>date=2026-06-05 time=10:04:05 devname=fw":                         "||||date=2026-06-05 time=10:04:05 devname=fw",
		"<14>from python\x00":                                                   "||||from python",
		"<14>app[7]: no time":                                                   "||app|7|no time",
		"<14>Feb 30 10:04:05 box app: no such day":                              "||||Feb 30 10:04:05 box app: no such day",
		"<14>1 apple fell on the floor":                                         "||||1 apple fell on the floor",
		"<14>1 - - - - - -":                                                     "||||",
		"<14>1 2026-06-05T08:04:05Z box app web.1 - structured data is missing": at + "|box|app|web.1|structured data is missing",
		`<14>1 - box app - - [broken a="b] text`:                                `|box|app||[broken a="b] text`,
		"<192>out of range":                                                     "||||<192>out of range",
		"app: not syslog":                                                       "||||app: not syslog",
	} {
		f := parse(t, message, now)
		got := strings.Join([]string{f.Timestamp, f.Host.Hostname, f.Process.Name, string(f.Process.PID) + f.Log.Syslog.ProcID, f.Message}, "|")
		if got != want {
			t.Errorf("%q\n got %s\nwant %s", message, got, want)
		}
	}
}

func TestUnusualHeadersAreReadAndLookAlikesAreLeftAlone(t *testing.T) {
	const at = "2026-06-05T08:04:05.000Z"
	for _, c := range [][2]string{ // time|host|program|process|text
		{"<189>7: r-1 RP/0/RSP0/CPU0:Jun  5 08:04:05.000 UTC: bgp[9]: %BGP-5-UP : up", at + "|r-1|bgp|9|%BGP-5-UP : up"},
		{"<189>7: LC/0/0/CPU0:2026 Jun  5 10:04:05 : ifmgr[9]: down", at + "||ifmgr|9|down"},
		{"<189>: sw-1: 000037: Jun  5 08:04:05 UTC: %SYS-5-CONFIG_I: saved", at + "|sw-1|%SYS-5-CONFIG_I||saved"},
		{"<189>: %SYS-5-CONFIG_I: saved", "||%SYS-5-CONFIG_I||saved"},
		{"<166>:Jun 05 08:04:05 UTC: %ASA-session-6-302013: Built", at + "||%ASA-session-6-302013||Built"},
		{"<14>:-) hello", "||||:-) hello"},
		{"<134>wlc-1: *Join Task: Jun 05 10:04:05.000: %APF-6-JOIN: joined", at + "|wlc-1|%APF-6-JOIN|Join Task|joined"},
		{"<189>41: Jun  5 10:04:05 Paris: OSPF-1 ADJ: up", at + "||||OSPF-1 ADJ: up"},
		{"<189>41: Jun  5 10:04:05 West: %SYS-5-CONFIG_I: saved", at + "||%SYS-5-CONFIG_I||saved"},
		{"<189>41: Jun  5 08:04:05 utc: %SYS-5-CONFIG_I: saved", at + "||%SYS-5-CONFIG_I||saved"},
		{"<189>Jun  5 2026 16:04:05.000.2+08:00 DST hw-1 %%01IF/4/UP: up", at + "|hw-1|%%01IF/4/UP||up"},
		{"<189>2026-6-5 10:04:05 hw-1 %%01IF/4/UP: up", at + "|hw-1|%%01IF/4/UP||up"},
		{"<189>Jun  5 10:04:05:120 2026 sw-1 %%10IF/5/UP: up", "2026-06-05T08:04:05.120Z|sw-1|%%10IF/5/UP||up"},
		{"<30>2026:06:05-10:04:05 fw-1 proxy[7]: passed", at + "|fw-1|proxy|7|passed"},
		{"<30>2026/06/05 10:04:05 box app[7]: slashes", at + "|box|app|7|slashes"},
		{"<30>2026/06/05 10:04:05 starting server: ok", "||||2026/06/05 10:04:05 starting server: ok"},
		{"<134>1 1780646645.000000000 mx-1 flows allow", at + "|mx-1|||flows allow"},
		{"<13>Jun  5 10:04:05 PM box app: late", "2026-06-05T20:04:05.000Z|box|app||late"},
		{"<13>Jun  5 10:04:05 PM app: a host", at + "|PM|app||a host"},
		{"<13>2026-06-05t08:04:05.0000000001z box app: text", at + "|box|app||text"},
		{"<13>2026-06-05 08:04:05 Z box app: text", at + "|box|app||text"},
		{"<13>2026-06-05 17:04:05 Asia/Tokyo box app: text", at + "|box|app||text"},
		{"<13>1 2026-06-05 08:04:05Z  box app 7 - - text", at + "|box|app|7|text"},
		{"<13>1 2026-06-05T08:04:05Z box app: web.1 ID - text", at + "|box|app:|web.1|text"},
		{"<13>1 2026-06-05T08:04:05Z box app[7]: no other fields", at + "|box|app|7|no other fields"},
		{"<13>1 2026-06-05T08:04:05Z box app: - - - text", at + "|box|app:||text"},
		{"<13>1 Jun  5 10:04:05 box app: text", at + "|box|app||text"},
		{"<13> 1 2026-06-05T08:04:05Z box app 7 - - text", at + "|box|app|7|text"},
		{"Jun  5 10:04:05 Message forwarded from aix-1: sshd[7]: text", at + "|aix-1|sshd|7|text"},
		{"Jun  5 10:04:05 last message repeated 2 times", at + "||||last message repeated 2 times"},
		{"Jun  5 10:04:05 büro-1 app[7]: text", at + "|büro-1|app|7|text"},
		{"Jun  5 10:04:05 (none) app: text", at + "|(none)|app||text"},
		{"Jun  5 10:04:05 fe80::1%eth0 app: text", at + "|fe80::1%eth0|app||text"},
		{"Jun  5 10:04:05 [192.0.2.1] app: text", at + "|192.0.2.1|app||text"},
		{"Jun  5 10:04:05 box  mgd[7]: two spaces", at + "|box|mgd|7|two spaces"},
		{"Jun  5 10:04:05 box  cause: indented", at + "|box||| cause: indented"},
		{"Jun  5 10:04:05 slot1/lb-1 notice tmm[7]: text", at + "|lb-1|||notice tmm[7]: text"},
		{"Jun  5 10:04:05 box daemon.info dnsmasq[7]: text", at + "|box|||daemon.info dnsmasq[7]: text"},
		{"Jun  5 10:04:05 <daemon.info> box app[7]: text", at + "||||<daemon.info> box app[7]: text"},
		{"Jun  5 10:04:05 box 192.0.2.7:5511 connected", at + "|box|||192.0.2.7:5511 connected"},
		{"Jun  5 10:04:05 box 2001:db8::7 - GET", at + "|box|||2001:db8::7 - GET"},
		{"Jun  5 10:04:05 box 2026-06-05T10:04:05Z text", at + "|box|||2026-06-05T10:04:05Z text"},
		{`Jun  5 10:04:05 box C:\app.exe started`, at + `|box|||C:\app.exe started`},
		{"Jun  5 10:04:05 box httpd:::1 - GET", at + "|box|httpd||::1 - GET"},
		{"Jun  5 10:04:05 app: %Y-%m-%d is no date", at + "||app||%Y-%m-%d is no date"},
		{"Jun  5 10:04:05 sw-1: %LINK-I-Up: gi1", at + "|sw-1|%LINK-I-Up||gi1"},
		{"Jun  5 10:04:05 box 3proxy:started", at + "|box|3proxy||started"},
	} {
		f := parse(t, c[0], now)
		got := strings.Join([]string{f.Timestamp, f.Host.Hostname, f.Process.Name, string(f.Process.PID) + f.Log.Syslog.ProcID, f.Message}, "|")
		if got != c[1] {
			t.Errorf("%q\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestAnAbbreviationTellsApartTheHourThatOccursTwice(t *testing.T) {
	chicago, err := time.LoadLocation("America/Chicago")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"CDT": "06:30:00", "CST": "07:30:00"} {
		var p Parser
		p.Parse([]byte("<14>Nov  2 2025 01:30:00 "+name+" box app: text"), now, chicago)
		if got := p.time.UTC().Format(time.TimeOnly); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestCountersAndAChainOfHostsAreKept(t *testing.T) {
	got := object("<189>41: 000037: Jun  5 10:04:05 box/relay app: text", now)
	for _, want := range []string{`"event":{"sequence":41}`, `"sequence":37,"hostname":"box/relay"}}`} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestAnAbbreviationOfTheConfiguredZoneMeansThatZone(t *testing.T) {
	var p Parser
	p.Parse([]byte("<14>Jun  5 16:04:05 PST box app: text"), now, time.FixedZone("PST", 8*60*60))
	if got := p.time.UTC().Format(time.TimeOnly); got != "08:04:05" {
		t.Errorf("got %s", got)
	}
}

func TestADateWithoutAYearIsTheLatestThatIsNotFarAhead(t *testing.T) {
	for _, c := range []struct{ today, sent, want string }{
		{"2026-01-01", "Dec 31", "2025-12-31"},
		{"2025-12-31", "Jan  1", "2026-01-01"},
		{"2026-06-15", "Jul  1", "2026-07-01"},
		{"2026-06-15", "Sep  1", "2025-09-01"},
		{"2026-03-01", "Feb 29", "2024-02-29"},
	} {
		today, _ := time.Parse(time.DateOnly, c.today)
		if got := parse(t, "<1>"+c.sent+" 12:00:00 box a: b", today).Timestamp; got != c.want+"T10:00:00.000Z" {
			t.Errorf("%s on %s is %s, want %s", c.sent, c.today, got, c.want)
		}
	}
}

func TestStructuredDataPastItsLimitsStaysInTheMessage(t *testing.T) {
	for _, data := range []string{strings.Repeat("[a]", maxParameters+1), `[a b="` + strings.Repeat("x", maxStructured) + `"]`} {
		if f := parse(t, "<1>1 - - - - - "+data+" text", now); f.Message != data+" text" || f.Log.Syslog.StructuredData != nil {
			t.Errorf("%.20s gave %.20s", data, f.Message)
		}
	}
}

func TestWhatAnotherLibraryWritesAsRFC5424IsReadBack(t *testing.T) {
	name := rapid.StringMatching(`[a-z][a-z0-9@._]{0,20}`)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `]`, `\]`)
	rapid.Check(t, func(t *rapid.T) {
		var want fields
		at := time.Unix(rapid.Int64Range(0, 4e9).Draw(t, "time"), 123456000).In(time.FixedZone("", 900*rapid.IntRange(-48, 48).Draw(t, "zone")))
		want.Timestamp = at.UTC().Format(time.RFC3339Nano)
		want.Message = rapid.StringMatching(`[ -~é]{1,40}`).Draw(t, "text")
		want.Host.Hostname, want.Process.Name = name.Draw(t, "host"), name.Draw(t, "program")
		s := &want.Log.Syslog
		s.Priority, s.ProcID, s.MsgID = rapid.Uint8Max(maxPriority).Draw(t, "priority"), name.Draw(t, "process"), name.Draw(t, "id")
		element, key, value := name.Draw(t, "element"), name.Draw(t, "key"), rapid.StringMatching(`[a"\\\] =]{1,8}`).Draw(t, "value")
		s.StructuredData = map[string]map[string]any{element: {key: value}}

		var built rfc5424.SyslogMessage
		built.SetPriority(s.Priority).SetVersion(1).SetTimestamp(at.Format(time.RFC3339Nano)).SetHostname(want.Host.Hostname).
			SetAppname(want.Process.Name).SetProcID(s.ProcID).SetMsgID(s.MsgID).SetParameter(element, key, escape.Replace(value)).SetMessage(want.Message)
		message, err := built.String()
		if got := parse(t, message, now); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q (%v)\n got %+v\nwant %+v", message, err, got, want)
		}
	})
}

var samples = []string{
	`<165>1 2026-06-05T22:14:15.003Z web.example.com app 42 ID47 [origin ip="192.0.2.1" note="a\]b"] An application event`,
	"<34>Jun  5 22:14:15 box sshd[4711]: Accepted publickey for deploy from 192.0.2.1 port 50000",
	"<189>52: edge: *Jun  5 2026 10:04:05.120 UTC: %LINK-3-UPDOWN: Interface",
	"<189>nx-1: 2026 Jun  5 10:04:05 +02:00 CEST: %ETHPORT-5-IF_UP: up",
	"Jun  5 10:04:05 src@box/relay Example Editor[144]: saved",
	"<189>7: r-1 RP/0/RSP0/CPU0:Jun  5 10:04:05.120 Paris: bgp[9]: %BGP-5-UP : up",
	"<134>wlc-1: *task: Jun 05 10:04:05.120: %APF-6-JOIN: joined",
	"<134>1 1780646645.120 mx-1 flows allow",
}

func TestParsingAllocatesNothing(t *testing.T) {
	var p Parser
	out := make([]byte, 0, 1024)
	for _, sample := range samples {
		message := []byte(sample)
		if n := testing.AllocsPerRun(10, func() {
			p.Parse(message, now, zone)
			p.AppendFields(out)
			p.Reset()
		}); n > 0 {
			t.Errorf("%s: %v allocations", sample, n)
		}
	}
}

func FuzzAnyMessageBecomesAnObjectThatEndsAsItDid(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, message string) {
		got := parse(t, message, now)
		if sent := string([]rune(strings.TrimRight(message, "\x00\n"))); !strings.HasSuffix(sent, got.Message) {
			t.Fatalf("the text is %q", got.Message)
		}
		if _, err := time.Parse(time.RFC3339, got.Timestamp); err != nil && got.Timestamp != "" {
			t.Fatal(err)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for i, sample := range samples {
		b.Run(fmt.Sprint(i), func(b *testing.B) {
			var p Parser
			message, out := []byte(sample), make([]byte, 0, 1024)
			b.ReportAllocs()
			for b.Loop() {
				p.Parse(message, now, zone)
				p.AppendFields(out)
				p.Reset()
			}
		})
	}
	b.Run("go-syslog", func(b *testing.B) {
		parser, message := rfc5424.NewMachine(), []byte(samples[0])
		b.ReportAllocs()
		for b.Loop() {
			if _, err := parser.Parse(message); err != nil {
				b.Fatal(err)
			}
		}
	})
}
