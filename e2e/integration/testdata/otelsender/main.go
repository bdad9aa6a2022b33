// Command otelsender sends logs with OpenTelemetry's Go SDK. It is a module of its own, so that the
// daemon does not depend on the SDK.
//
//	otelsender http|grpc ADDRESS COUNT
package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"
)

func main() {
	count, _ := strconv.Atoi(os.Args[3])
	if err := send(context.Background(), os.Args[1], "http://"+os.Args[2], count); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func send(ctx context.Context, transport, url string, count int) (err error) {
	var exporter sdklog.Exporter
	if transport == "grpc" {
		exporter, err = otlploggrpc.New(ctx, otlploggrpc.WithEndpointURL(url))
	} else {
		exporter, err = otlploghttp.New(ctx, otlploghttp.WithEndpointURL(url+"/v1/logs"))
	}
	if err != nil {
		return err
	}
	provider := sdklog.NewLoggerProvider(sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter)),
		sdklog.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"))))
	logger := provider.Logger("checkout", log.WithInstrumentationVersion("1.2"))
	span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{15: 0xab}, SpanID: trace.SpanID{7: 0xcd}, TraceFlags: 1})
	for i := range count {
		var record log.Record
		record.SetTimestamp(time.Unix(1700000000, 123456789))
		record.SetSeverity(log.SeverityWarn)
		record.SetSeverityText("WARN")
		record.SetBody(attribute.StringValue(fmt.Sprint("é ", i)))
		record.AddAttributes(attribute.Int("n", 7), attribute.Float64("share", 2), attribute.ByteSlice("raw", []byte{0xde, 0xad}),
			attribute.Slice("list", attribute.BoolValue(true)), attribute.Map("map", attribute.String("k", "v")))
		logger.Emit(trace.ContextWithSpanContext(ctx, span), record)
	}
	return provider.Shutdown(ctx)
}
