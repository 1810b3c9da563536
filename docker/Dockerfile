# Build from the repository's root: `make image`.

ARG GO_IMAGE=docker.io/library/golang:1.26-bookworm
ARG BASE_IMAGE=docker.io/fluent/fluent-bit:5.1.1

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build && CGO_ENABLED=0 go build -trimpath -o build/intake ./test/cmd/intake

# The stand-in for Datadog, for compose.yaml.
FROM scratch AS intake
COPY --from=build /src/build/intake /intake
ENTRYPOINT ["/intake", "-listen", ":8080"]

FROM ${BASE_IMAGE} AS installed
COPY --from=build /src/build/out_datadog_logs.so /fluent-bit/lib/
COPY docker/plugins.conf docker/fluent-bit.conf docker/firelens.conf /fluent-bit/etc/

# FireLens replaces fluent-bit.conf with a file that names no plugins, so each
# entry point loads the plugin itself. This one keeps the Go plugins of AWS's image.
FROM installed AS firelens
ENTRYPOINT ["/fluent-bit/bin/fluent-bit", "-e", "/fluent-bit/lib/out_datadog_logs.so", \
    "-e", "/fluent-bit/firehose.so", "-e", "/fluent-bit/cloudwatch.so", "-e", "/fluent-bit/kinesis.so"]
CMD ["-c", "/fluent-bit/etc/fluent-bit.conf"]

FROM installed AS standard
ENTRYPOINT ["/fluent-bit/bin/fluent-bit", "-e", "/fluent-bit/lib/out_datadog_logs.so"]
CMD ["-c", "/fluent-bit/etc/fluent-bit.conf"]
