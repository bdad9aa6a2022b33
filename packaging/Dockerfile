# From the root of the checkout:
#   docker build -f packaging/Dockerfile -t pipeline .
#   docker run -e PIPELINE_ADMIN_TOKEN -p 127.0.0.1:8080:8080 -p 127.0.0.1:9600:9600 --stop-timeout 40 pipeline

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
      go build -trimpath -ldflags "-s -w -X github.com/pipeline/pipeline/internal/service.version=$VERSION" -o /out/pipeline ./cmd/pipeline && \
    mkdir /out/data && mkdir -p /out/root/tmp && chmod 1777 /out/root/tmp

FROM scratch
COPY --from=build /out/root/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build --chown=65532:65532 /out/data /var/lib/pipeline
COPY --from=build /out/pipeline /usr/bin/pipeline
COPY packaging/container.toml /etc/pipeline/pipelines.toml
USER 65532:65532
WORKDIR /etc/pipeline
VOLUME /var/lib/pipeline
EXPOSE 5000 8080 9600
ENTRYPOINT ["/usr/bin/pipeline"]
CMD ["run"]
