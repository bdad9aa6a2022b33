package otlp

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/otlp"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// export returns the request that the events make. LogsData has the fields of one.
func export(t *testing.T, settings string, texts ...string) *logs.LogsData {
	t.Helper()
	s := outputtest.Serve(t, nil, nil)
	outputtest.Open(t, Spec(), "url = %q\n%s", s.URL, settings).Send(texts...)
	r, request := s.Requests()[0], new(logs.LogsData)
	if err := proto.Unmarshal([]byte(r.Text), request); err != nil || r.URL.Path != "/v1/logs" || r.Header.Get("Content-Type") != "application/x-protobuf" {
		t.Fatalf("%s %v: %v", r.URL, r.Header, err)
	}
	return request
}

func want(t *testing.T, got proto.Message, text string) {
	t.Helper()
	wanted := got.ProtoReflect().New().Interface()
	if err := protojson.Unmarshal([]byte(text), wanted); err != nil {
		t.Fatal(err)
	}
	if !proto.Equal(got, wanted) {
		t.Errorf("got  %v\nwant %v", got, wanted)
	}
}

func attribute(key, kind, value string) string {
	return fmt.Sprintf(`{"key":%q,"value":{"%sValue":%s}}`, key, kind, value)
}

func TestFieldsThatAreNotARecordsOwnBecomeAttributes(t *testing.T) {
	const at = `"timeUnixNano":"1700000000000000000"`
	for text, record := range map[string]string{
		"a line":                         at + `,"body":{"stringValue":"a line"}`,
		"\xff":                           at + `,"body":{"bytesValue":"/w=="},"attributes":[` + attribute("tags", "array", `{"values":[{"stringValue":"_charsetfailure"}]}`) + `]`,
		`{"a":1,"attributes":{"a":2.0}}`: at + `,"attributes":[` + attribute("event.a", "int", "1") + "," + attribute("a", "double", "2") + `]`,
		`{"trace_id":"abc","flags":-1,"scope":"all","resource":{"id":null}}`: at + `,"attributes":[` + attribute("trace_id", "string", `"abc"`) + "," +
			attribute("flags", "int", "-1") + "," + attribute("resource", "kvlist", `{"values":[{"key":"id","value":{}}]}`) + "," + attribute("scope", "string", `"all"`) + `]`,
		`{"@timestamp":"1960-01-01T00:00:00Z","id":12345678901234567890}`: `"attributes":[` +
			attribute("@timestamp", "string", `"1960-01-01T00:00:00Z"`) + "," + attribute("id", "string", `"12345678901234567890"`) + `]`,
	} {
		want(t, export(t, "", text), `{"resourceLogs":[{"resource":{},"scopeLogs":[{"scope":{},"logRecords":[{`+record+`}]}]}]}`)
	}
}

func TestNeighboursWithOneResourceShareIt(t *testing.T) {
	got := export(t, `resource = { "service.name" = "%{app}" }`,
		`{"app":"a"}`, `{"app":"a"}`, `{"app":"a","resource":{"attributes":{"service.name":"own"}}}`, "no app").ResourceLogs
	if len(got) != 3 || len(got[0].ScopeLogs[0].LogRecords) != 2 {
		t.Fatalf("got %v", got)
	}
	for i, attributes := range []string{attribute("service.name", "string", `"a"`), attribute("service.name", "string", `"own"`), ""} {
		want(t, got[i].Resource, `{"attributes":[`+attributes+`]}`)
	}
}

func TestLargeEventsKeepTheirPlacesAndTheirResources(t *testing.T) {
	long := strings.Repeat("x", largeEvent)
	messages := []string{"first", "a" + long, "b" + long, "last"}
	var texts []string
	for _, text := range messages {
		texts = append(texts, `{"app":"web","message":"`+text+`"}`)
	}
	var got []string
	for _, group := range export(t, `resource = { "service.name" = "%{app}" }`, texts...).ResourceLogs {
		want(t, group.Resource, `{"attributes":[`+attribute("service.name", "string", `"web"`)+`]}`)
		for _, record := range group.ScopeLogs[0].LogRecords {
			got = append(got, record.Body.GetStringValue())
		}
	}
	if !slices.Equal(got, messages) {
		t.Errorf("got %.10q", got)
	}
}

func FuzzAnyEventMakesAValidRecord(f *testing.F) {
	f.Add(`{"message":{"bytesValue":"3q0="},"a":[1e999,{"doubleValue":"NaN"},{"kvlistValue":{}}],"span_id":"0011223344556677","\ud800":"\u0000"}`)
	f.Add(`{"a":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}")
	f.Fuzz(func(t *testing.T, text string) {
		for e := range event.Events(outputtest.Delivery(text).Spans...) {
			var r record
			r.read(e)
			if err := (proto.UnmarshalOptions{RecursionLimit: 3*maxDepth + 4}).Unmarshal(r.fields, new(logs.LogRecord)); err != nil {
				t.Error(err)
			}
			find([]byte(text), 1)
			retryInfo(text)
		}
	})
}

func partial(rejected uint64, words string) []byte {
	var m message
	start := m.open(otlp.ResponsePartialSuccess)
	m.varint(otlp.PartialSuccessRejected, rejected)
	m.text(otlp.PartialSuccessMessage, []byte(words))
	m.close(start)
	return m
}

func TestOnlyTheStatusesThatTheSpecificationListsAreRetried(t *testing.T) {
	for status, verdict := range map[int]string{429: "r", 502: "r", 503: "r", 504: "r", 401: "r", 400: "d", 404: "d", 408: "d", 500: "d", 501: "d"} {
		s := outputtest.Serve(t, nil, func(w http.ResponseWriter, _ outputtest.Request) {
			w.Header().Set("Retry-After", "3")
			w.WriteHeader(status)
		})
		got := outputtest.Open(t, Spec(), "url = %q", s.URL).Expect(verdict+verdict, fmt.Sprint(status), "a", "b")
		if after, _ := got.Err.(*sdk.RetryAfter); len(s.Requests()) != 1 || verdict == "r" && after.Delay != 3*time.Second { //nolint:errorlint // it is returned bare
			t.Errorf("%d: %d requests, and the error %#v", status, len(s.Requests()), got.Err)
		}
	}
}

func TestA200ThatIsNotAReceiversIsRetried(t *testing.T) {
	answering := func(contentType, body string) *outputtest.Output {
		s := outputtest.Serve(t, nil, func(w http.ResponseWriter, _ outputtest.Request) {
			w.Header().Set("Content-Type", contentType)
			fmt.Fprint(w, body)
		})
		return outputtest.Open(t, Spec(), "url = %q", s.URL)
	}
	answering("text/html", "\n<html>Sign in</html>").Expect("rr", "Sign in", "a", "b")
	answering("application/xhtml+xml", "<html>Sign in</html>").Expect("r", "check that url", "a")
	answering("text/plain", "Sign in").Expect("r", "Sign in", "a")
	answering("text/html", "").Send("a")
	answering("application/json", `{"partialSuccess":{}}`).Send("a")
	answering("application/x-protobuf", "\n<\x12:"+strings.Repeat("w", ':')).Send("a") // a warning whose length reads as <
}

// receiver is a real gRPC server.
type receiver struct {
	address string

	mu       sync.Mutex
	bodies   []string
	response []byte
	err      error
}

func receive(t *testing.T, options ...grpc.ServerOption) *receiver {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &receiver{address: listener.Addr().String()}
	server := grpc.NewServer(append(options, grpc.UnknownServiceHandler(func(_ any, call grpc.ServerStream) error {
		request := new(logs.LogsData)
		if err := call.RecvMsg(request); err != nil {
			return err
		}
		method, _ := grpc.Method(call.Context())
		if token := metadata.ValueFromIncomingContext(call.Context(), "authorization"); method != otlp.GRPCMethod || fmt.Sprint(token) != "[Bearer secret]" {
			t.Errorf("%s was called with %v", method, token)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.err != nil {
			return r.err
		}
		for _, resource := range request.ResourceLogs {
			for _, record := range resource.ScopeLogs[0].LogRecords {
				r.bodies = append(r.bodies, record.Body.GetStringValue())
			}
		}
		response := new(emptypb.Empty)
		response.ProtoReflect().SetUnknown(r.response)
		return call.SendMsg(response)
	}))...)
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	return r
}

func (r *receiver) build(t *testing.T, scheme, settings string) sdk.Output {
	return settingstest.Build(t, Spec(), fmt.Sprintf("url = '%s://%s'\nprotocol = 'grpc'\nauth.token = 'secret'\n%s", scheme, r.address, settings))
}

func (r *receiver) answer(response []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.response, r.err = response, err
}

func (r *receiver) want(t *testing.T, bodies []string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	got, _ := json.Marshal(r.bodies)
	if wanted, _ := json.Marshal(bodies); string(got) != string(wanted) {
		t.Errorf("got %.200s, want %.200s", got, wanted)
	}
}

func TestGRPCOverTLSTakesARequestLargerThanTheBudget(t *testing.T) {
	authority := tlstest.New(t)
	pair, err := tls.LoadX509KeyPair(authority.Cert, authority.Key)
	if err != nil {
		t.Fatal(err)
	}
	r := receive(t, grpc.Creds(credentials.NewServerTLSFromCert(&pair)))
	texts := append(outputtest.Numbered(2000, "%d"+strings.Repeat("x", 100)), strings.Repeat("y", 300<<10))
	outputtest.OpenWithin(t, r.build(t, "https", fmt.Sprintf("tls.ca = %q", authority.CA)), 64<<10).Send(texts...)
	r.want(t, texts)
}

func TestAGRPCMessagePastTheReceiversLimitIsSplit(t *testing.T) {
	r := receive(t, grpc.MaxRecvMsgSize(1000))
	texts := outputtest.Numbered(4, "%d"+strings.Repeat("x", 400))
	outputtest.OpenWithin(t, r.build(t, "http", ""), 8<<20).Expect("aaaad", "larger than max", append(texts, strings.Repeat("y", 2000))...)
	r.want(t, texts)
}

func TestGRPCStatusesAreRetriedAsTheSpecificationSays(t *testing.T) {
	r := receive(t)
	o := outputtest.OpenWithin(t, r.build(t, "http", ""), 8<<20)
	for code, verdict := range "rddrddrddrrddrrr" { // from code 1, Canceled
		code := codes.Code(code + 1)
		r.answer(nil, status.Error(code, "100% é"))
		o.Expect(string(verdict), code.String()+`: "100% é"`, "a")
	}
	throttled, _ := status.New(codes.ResourceExhausted, "slow").WithDetails(&errdetails.Help{}, &errdetails.RetryInfo{RetryDelay: durationpb.New(1500 * time.Millisecond)})
	r.answer(nil, throttled.Err())
	if after, _ := o.Expect("r", "slow", "a").Err.(*sdk.RetryAfter); after.Delay != 1500*time.Millisecond { //nolint:errorlint // it is returned bare
		t.Errorf("the delay is %v", after.Delay)
	}
}

func TestAPartialSuccessIsCountedAndNotRetried(t *testing.T) {
	r := receive(t)
	s := outputtest.Serve(t, nil, func(w http.ResponseWriter, _ outputtest.Request) { _, _ = w.Write(partial(2, "too old")) })
	r.answer(partial(2, "too old"), nil)
	for _, o := range []*outputtest.Output{
		outputtest.OpenWithin(t, r.build(t, "http", "compression = 'gzip'"), 8<<20),
		outputtest.Open(t, Spec(), "url = %q", s.URL),
	} {
		o.Send("a", "b", "c")
		o.Expect("dd", "too old", "a", "b")
		if got := o.Output.(*output).Measure()[0].Value; got != 2 {
			t.Errorf("%v records are counted", got)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	outputtest.Refuses(t, Spec(), "protocol = 'grpc'", map[string]string{
		"url = 'localhost:4317'":                              "is not a URL",
		"url = 'http://localhost:4317/v1/logs'":               "no path with gRPC",
		"url = 'http://localhost:4317'\ncompression = 'zstd'": `"gzip" or "none"`,
	})
}
