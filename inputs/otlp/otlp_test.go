package otlp

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/inputtest"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/otlp"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

type fixture struct {
	*intaketest.Sink
	t          *testing.T
	http, grpc net.Addr
}

func start(t *testing.T, budget int64, config string) fixture {
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\ngrpc_listen = '127.0.0.1:0'\n"+config).(*input)
	sink := intaketest.Run(t, in, budget)
	return fixture{sink, t, in.servers[0].Addr(), in.servers[1].Addr()}
}

func (f fixture) post(content, body string, headers ...string) inputtest.Answer {
	f.t.Helper()
	return inputtest.Do(f.t, f.http, "POST /v1/logs", body, append(headers, "Content-Type", content)...)
}

func (f fixture) dial(transport credentials.TransportCredentials) *grpc.ClientConn {
	client, err := grpc.NewClient("passthrough:///"+f.grpc.String(), grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = client.Close() })
	return client
}

// call sends protobuf as the unknown fields of an empty message.
func call(ctx context.Context, client *grpc.ClientConn, method, request string, options ...grpc.CallOption) (string, *status.Status) {
	var in, out emptypb.Empty
	in.ProtoReflect().SetUnknown([]byte(request))
	err := client.Invoke(ctx, method, &in, &out, options...)
	return string(out.ProtoReflect().GetUnknown()), status.Convert(err)
}

func TestEveryTransportAndEncodingGivesTheSameEvents(t *testing.T) {
	f := start(t, 8<<20, "")
	client := f.dial(insecure.NewCredentials())
	f.post(protobufType, fullProtobuf()).Expect(200)
	f.post(protobufType, inputtest.Gzip(fullProtobuf()), "Content-Encoding", "gzip").Expect(200)
	f.post("application/json; charset=utf-8", "\uFEFF"+strings.ReplaceAll(fullJSON, "\n", "\r\n")).Expect(200, "{}")
	f.post(jsonType, inputtest.Gzip(fullJSON), "Content-Encoding", "gzip").Expect(200, "{}")
	for _, options := range [][]grpc.CallOption{nil, {grpc.UseCompressor("gzip")}} {
		if answer, s := call(t.Context(), client, otlp.GRPCMethod, fullProtobuf(), options...); s.Err() != nil || answer != "" {
			t.Fatalf("got %q, %v", answer, s)
		}
	}
	var want []string
	for range 6 {
		want = append(want, fullEvents...)
	}
	inputtest.ExpectJSON(t, f.Await(0), want...)
}

func TestAnEmptyRequestSucceeds(t *testing.T) {
	f := start(t, 8<<20, "")
	f.post(protobufType, "").Expect(200)
	f.post(jsonType, "{}").Expect(200, "{}")
	if _, s := call(t.Context(), f.dial(insecure.NewCredentials()), otlp.GRPCMethod, ""); s.Err() != nil {
		t.Error(s)
	}
}

func TestWhatIsNotLogsIsRefusedWithItsCause(t *testing.T) {
	f := start(t, 8<<20, "max_body_size = '1MiB'")
	inputtest.Do(t, f.http, "POST /v1/traces", "", "Content-Type", protobufType).Expect(404, "logs only")
	inputtest.Do(t, f.http, "POST /", "").Expect(404, "/v1/logs")
	inputtest.Do(t, f.http, "GET /v1/logs", "").Expect(405)
	inputtest.Do(t, f.http, "GET /health", "").Expect(200)
	f.post(grpcType, "").Expect(505, "grpc_listen")
	f.post("text/plain", "a").Expect(415)
	f.post(jsonType, `{"resourceMetrics":[]}`).Expect(400, `"code":3`, "logs only")
	f.post(jsonType, `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"traceId":"xyz"}]}]}]}`).Expect(400, "traceId", "xyz")
	f.post(jsonType, `{"resourceLogs":[{},]}`).Expect(400, "at byte 20")
	f.post(jsonType, `{"resourceLogs":[{"resource":{"attributes":[{"value":`+strings.Repeat(`{"arrayValue":{"values":[`, 30_000)).Expect(400, "nested")
	f.post(protobufType, fullProtobuf()+"\x0a\xff\xff\xff\xff\x0f").Expect(400, "unexpected EOF")
	f.post(protobufType, request("", field(5, nested(maxDepth+1)))).Expect(400, "nested")
	f.post(protobufType, inputtest.Gzip(strings.Repeat("\x00", 2<<20)), "Content-Encoding", "gzip").Expect(413)
	wide := field(1, field(1, "k"), field(2, field(1, strings.Repeat("r", 50_000))))
	f.post(protobufType, request(wide, make([]string, 50_000)...)).Expect(413, "resources and scopes")

	client := f.dial(insecure.NewCredentials())
	for _, c := range []struct {
		method, request string
		want            codes.Code
	}{
		{"/opentelemetry.proto.collector.trace.v1.TraceService/Export", "", codes.Unimplemented},
		{otlp.GRPCMethod, "\x0a\x05a", codes.InvalidArgument},
		{otlp.GRPCMethod, field(9, strings.Repeat("x", 2<<20)), codes.ResourceExhausted},
		{otlp.GRPCMethod, request("", field(5, nested(maxDepth))), codes.OK},
	} {
		if _, s := call(t.Context(), client, c.method, c.request); s.Code() != c.want || len(s.Details()) > 0 {
			t.Errorf("got %v, want %v", s, c.want)
		}
	}
	if n := len(f.Await(0)); n != 1 {
		t.Errorf("%d events were taken", n)
	}
}

func TestAnOversizedRecordIsRejectedAloneAndTheAnswerSaysSo(t *testing.T) {
	f := start(t, 8<<20, "max_event_size = '1KiB'")
	large := strings.Repeat("x", 2000)
	f.post(protobufType, request("", field(5, field(1, large)), field(5, field(1, "a")))).Expect(200, "\x08\x01", "max_event_size")
	f.post(jsonType, `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"severityText":"`+large+`"}]}]}]}`).Expect(200, `"rejectedLogRecords":"1"`)
	inputtest.ExpectJSON(t, f.Await(0), `{"timestamp_source":"received","message":"a"}`)
	if f.Count(oversizedReason) != 2 {
		t.Error("they were not counted")
	}
}

func TestRecordsThatOutgrowTheLargestBatchAreTakenInPartsAndInOrder(t *testing.T) {
	f := start(t, 1<<20, "")
	records := make([]string, 2000)
	for i := range records {
		records[i] = field(5, field(1, fmt.Sprint(i)))
	}
	value := strings.Repeat("r", 1000)
	f.post(protobufType, request(field(1, field(1, "k"), field(2, field(1, value))), records...)).Expect(200)
	for i := range records {
		records[i] = fmt.Sprintf(`{"timestamp_source":"received","message":"%d","resource":{"attributes":{"k":%q}}}`, i, value)
	}
	inputtest.ExpectJSON(t, f.Await(0), records...)
}

func TestUnderPressureSendersAreToldToRetry(t *testing.T) {
	f := start(t, 8<<20, "wait = '0s'")
	f.SetRefusal(&accounting.Refusal{Reason: accounting.WALFull, Detail: "100% full"})
	if answer := f.post(protobufType, fullProtobuf()).Expect(503, "WAL_FULL"); answer.Header.Get("Retry-After") != "1" {
		t.Errorf("the header is %v", answer.Header)
	}
	_, s := call(t.Context(), f.dial(insecure.NewCredentials()), otlp.GRPCMethod, fullProtobuf())
	if s.Code() != codes.Unavailable || len(s.Details()) != 1 || s.Details()[0].(*errdetails.RetryInfo).RetryDelay.Seconds != 1 {
		t.Errorf("got %v with %v", s, s.Details())
	}
}

func TestTheStreamsOfAConnectionAreChargedAndAnsweredOnlyOnceSafe(t *testing.T) {
	f := start(t, 8<<20, "")
	client := f.dial(insecure.NewCredentials())
	call(t.Context(), client, otlp.GRPCMethod, "")
	idle := f.Account.Usage().Pinned
	f.Stall()
	var calls sync.WaitGroup
	for range 40 {
		calls.Go(func() {
			if _, s := call(t.Context(), client, otlp.GRPCMethod, request("", "")); s.Err() != nil || len(f.Await(0)) == 0 {
				t.Errorf("got %v, with %d events safe", s, len(f.Await(0)))
			}
		})
	}
	for f.Account.Usage().Pinned < idle+10*28<<10 {
		time.Sleep(time.Millisecond)
	}
	f.Resume()
	calls.Wait()
	if n := len(f.Await(0)); n != 40 {
		t.Errorf("%d events", n)
	}
}

func TestGRPCTakesTLSAndAToken(t *testing.T) {
	authority := tlstest.New(t)
	f := start(t, 8<<20, fmt.Sprintf("auth = {token = 's'}\ntls = {cert = %q, key = %q}", authority.Cert, authority.Key))
	client := f.dial(credentials.NewTLS(authority.Config))
	if _, s := call(t.Context(), client, otlp.GRPCMethod, fullProtobuf()); s.Code() != codes.Unauthenticated {
		t.Error(s)
	}
	signed := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer s")
	if _, s := call(signed, client, otlp.GRPCMethod, fullProtobuf()); s.Err() != nil {
		t.Error(s)
	}
	inputtest.ExpectJSON(t, f.Await(0), fullEvents...)
}

func TestAListenerIsNeeded(t *testing.T) {
	for config, want := range map[string]string{"": "listen: give", "grpc_listen = '4317'": "grpc_listen: "} {
		if _, err := settingstest.TryBuild(t, Spec(), config); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: %v", config, err)
		}
	}
}
