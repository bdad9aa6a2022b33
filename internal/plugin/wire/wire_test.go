package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// loop is a stream that receives what it was sent, through the codec.
type loop struct{ messages []mem.BufferSlice }

func (l *loop) SendMsg(message any) error {
	data, err := Codec{Buffers: new(Buffers)}.Marshal(message)
	l.messages = append(l.messages, data)
	return err
}

func (l *loop) RecvMsg(message any) error {
	if len(l.messages) == 0 {
		return io.EOF
	}
	data := l.messages[0]
	l.messages = l.messages[1:]
	return Codec{}.Unmarshal(data, message)
}

func TestABatchSurvivesAnyCutting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := event.NewBatch(nil)
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 20000), 0, 6).Draw(t, "lines") {
			batch.AppendLine(bytes.Repeat([]byte{byte(n)}, n), 0)
		}
		records := batch.Span().Records
		var parts [][]byte
		for rest := records; len(rest) > 0; {
			n := rapid.IntRange(0, len(rest)).Draw(t, "part")
			parts, rest = append(parts, rest[:n]), rest[n:]
		}
		pieceSize, stream := rapid.IntRange(500, 30000).Draw(t, "piece"), new(loop)
		message := &pb.FilterRequest{Batch: &pb.FilterRequest_Batch{Size: uint64(len(records))}}
		SendBatch(stream, message, pieceSize, parts...)
		for _, sent := range stream.messages {
			if sent.Len() > pieceSize+16 {
				t.Fatalf("a message has %d bytes", sent.Len())
			}
		}
		first, err := Receive(stream, message, nil)
		if err != nil {
			t.Fatal(err)
		}
		span, err := ReceiveBatch(stream, message, first, message.GetBatch().GetSize())
		if err != nil || !bytes.Equal(span.Records, records) || span.Count != batch.Len() || len(stream.messages) > 0 {
			t.Fatalf("got %d bytes of %d (%v), with %d messages left", len(span.Records), len(records), err, len(stream.messages))
		}
	})
}

func TestABatchThatOverrunsOrBreaksOffIsABreach(t *testing.T) {
	for _, next := range []*pb.FilterRequest{{Records: []byte("too long")}, {}, {Records: []byte("x"), Batch: &pb.FilterRequest_Batch{}}} {
		stream := new(loop)
		if err := stream.SendMsg(next); err != nil {
			t.Fatal(err)
		}
		if _, err := ReceiveBatch(stream, new(pb.FilterRequest), nil, 5); !errors.Is(err, ErrViolation) {
			t.Errorf("%v gave %v", next, err)
		}
	}
}

func FuzzTheCodecAgreesWithProtobuf(f *testing.F) {
	f.Add([]byte("\x0a\x03abc\x12\x02\x08\x03"), 3)
	f.Add([]byte("\x12\x02\x08\x03\x0a\x03abc"), 0)
	f.Add([]byte("\x0a\x03abc\x0a\x00"), 1)
	f.Add([]byte("\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), 2)
	f.Fuzz(func(t *testing.T, data []byte, cut int) {
		cut = min(max(cut, 0), len(data))
		var got, want pb.InputResponse
		stream := &loop{messages: []mem.BufferSlice{{mem.SliceBuffer(data[:cut]), mem.SliceBuffer(data[cut:])}}}
		records, err := Receive(stream, &got, []byte("kept"))
		if wantErr := proto.Unmarshal(data, &want); (err == nil) != (wantErr == nil) {
			t.Fatalf("got the error %v, want %v", err, wantErr)
		}
		if err != nil {
			return
		}
		got.Records = records[4:]
		if string(records[:4]) != "kept" || !proto.Equal(&got, &want) {
			t.Fatalf("got %v, want %v", &got, &want)
		}
	})
}

func TestALongAnswerIsSentInBoundedParts(t *testing.T) {
	id, sent := delivery.ID{Run: 1 << 63, Serial: 2, Attempt: 3}, delivery.Answer{Verdict: delivery.Retry, Cause: errors.New("busy")}
	for offset := range uint64(4096) {
		sent.Except = append(sent.Except, delivery.Result{Offset: 1<<60 + offset, Verdict: delivery.Rejected, Reason: strings.Repeat("why ", 200)})
	}
	var decoder AnswerDecoder
	parts := EncodeAnswer(id, sent)
	for i, part := range parts {
		got, done, err := decoder.Add(part, len(sent.Except))
		if size := proto.Size(part); err != nil || size > MaxPieceSize || done != (i == len(parts)-1) || DecodeID(part.GetId()) != id {
			t.Fatalf("part %d has %d bytes, and gave %v, %v", i, size, done, err)
		}
		if done && !reflect.DeepEqual(got, sent) {
			t.Errorf("the answer changed: %v, with %d exceptions", got.Cause, len(got.Except))
		}
	}
	if _, _, err := decoder.Add(parts[0], 1); !errors.Is(err, ErrViolation) {
		t.Errorf("more exceptions than events gave %v", err)
	}
}

func TestAnyTextFitsAMessage(t *testing.T) {
	for _, text := range []string{"a\xffb", strings.Repeat("é", MaxTextSize), strings.Repeat("\xffa", MaxTextSize)} {
		if got := Text(text); !utf8.ValidString(got) || len(got) > MaxTextSize || got == "" {
			t.Errorf("got %q", got)
		}
	}
}

func TestSettingsReachAPluginTypedAndWithTheirDefaults(t *testing.T) {
	type config struct {
		Wait    time.Duration     `toml:"wait" default:"1m30s"`
		Limit   sdk.Size          `toml:"limit"`
		Count   int64             `toml:"count"`
		Ratio   float64           `toml:"ratio" default:"2"`
		Mode    string            `toml:"mode" enum:"fast,safe"`
		Token   sdk.Secret        `toml:"token"`
		File    sdk.FilePath      `toml:"file"`
		Fields  []event.Path      `toml:"fields" default:"a.b,c"`
		Headers map[string]string `toml:"headers"`
		TLS     *struct {
			Cert string `toml:"cert" required:"true"`
		} `toml:"tls"`
	}
	table := map[string]any{
		"limit": "2KiB", "count": "9007199254740993", "mode": "FAST", "token": "s3", "file": "x",
		"headers": map[string]any{"a": map[string]any{"b": int64(1)}},
	}
	fields, err := DecodeSettings(EncodeSettings(settings.Describe(reflect.TypeFor[config]())))
	if err != nil {
		t.Fatal(err)
	}
	text, err := EncodeConfig(fields, table, "/etc")
	const want = `{"count":9007199254740993,"fields":["a.b","c"],"file":"/etc/x","headers":{"a.b":"1"},"limit":2048,"mode":"fast","ratio":2,"token":"s3","wait":"90s"}`
	if err != nil || text != want {
		t.Fatalf("got  %s (%v)\nwant %s", text, err, want)
	}
	var builtIn, plugin config
	received, err := DecodeConfig(text)
	err = errors.Join(err, settings.Decode(table, &builtIn, settings.Options{Dir: "/etc"}), settings.Decode(received, &plugin, settings.Options{}))
	if err != nil || !reflect.DeepEqual(plugin, builtIn) {
		t.Errorf("a plugin gets %+v (%v), and a built-in %+v", plugin, err, builtIn)
	}
}

func FuzzNoDeclaredSettingsCanCrashTheDaemon(f *testing.F) {
	for _, seed := range []*pb.Setting{
		{Key: "a", Type: pb.Setting_TYPE_INTEGER, DefaultValue: "x", Min: "y"},
		{Key: "a", Type: pb.Setting_TYPE_STRING, Min: "1", Max: "2", Choices: []string{"x,y", `"`}},
		{Key: "a", Type: pb.Setting_TYPE_BOOLEAN, Min: "true"},
		{Key: "b", Type: pb.Setting_TYPE_LIST, DefaultValue: "1,2", Element: &pb.Setting{Type: pb.Setting_TYPE_TABLE}},
		{Key: "b", Type: pb.Setting_TYPE_MAP, DefaultValue: "x"},
		{Key: "t", Type: pb.Setting_TYPE_TABLE, DefaultValue: "x", Members: []*pb.Setting{{Key: "a`\"", Type: 99}}},
	} {
		data, err := proto.Marshal(&pb.DescribeResponse{Settings: []*pb.Setting{seed}})
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var description pb.DescribeResponse
		if proto.Unmarshal(data, &description) != nil {
			return
		}
		fields, err := DecodeSettings(description.GetSettings())
		if err != nil {
			return
		}
		for _, table := range []map[string]any{nil, {"a": int64(1)}, {"a": true}, {"b": []any{"1"}}, {"t": map[string]any{"a": "1"}}} {
			if text, err := EncodeConfig(fields, table, "/"); err == nil {
				if _, err := DecodeConfig(text); err != nil {
					t.Fatalf("%s: %v", text, err)
				}
			}
		}
	})
}
