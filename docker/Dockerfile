# Build from the repository's root: `make image`.

ARG GO_IMAGE=docker.io/library/golang:1.27-bookworm
ARG SHELL_IMAGE=docker.io/library/busybox:1.37
ARG BASE_IMAGE=docker.io/fluent/fluent-bit:5.1.1

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build build/licenses && CGO_ENABLED=0 go build -trimpath -o build/intake ./test/cmd/intake

# The stand-in for Datadog, for compose.yaml.
FROM scratch AS intake
COPY --from=build /src/build/intake /intake
ENTRYPOINT ["/intake", "-listen", ":8080"]

# An init container, which copies the plugin to a volume at /plugin for an unchanged Fluent Bit image.
FROM ${SHELL_IMAGE} AS installer
COPY --from=build /src/build/out_datadog_logs.so /fluent-bit/lib/
COPY --from=build /src/build/licenses /fluent-bit/lib/licenses
COPY docker/plugins.conf /fluent-bit/lib/
CMD ["cp", "-R", "/fluent-bit/lib/.", "/plugin/"]

# This one keeps its base's entry point, as AWS's init image and the Fluent Operator's need.
FROM ${BASE_IMAGE} AS installed
COPY --from=build /src/build/out_datadog_logs.so /fluent-bit/lib/
COPY --from=build /src/build/licenses /fluent-bit/lib/licenses
COPY docker/plugins.conf docker/firelens.conf /fluent-bit/etc/

# FireLens replaces fluent-bit.conf with a file that names no plugins, so each
# entry point loads the plugin itself. This one keeps the Go plugins of AWS's image.
FROM installed AS firelens
COPY docker/fluent-bit.conf /fluent-bit/etc/
ENTRYPOINT ["/fluent-bit/bin/fluent-bit", "-e", "/fluent-bit/lib/out_datadog_logs.so", \
    "-e", "/fluent-bit/firehose.so", "-e", "/fluent-bit/cloudwatch.so", "-e", "/fluent-bit/kinesis.so"]
CMD ["-c", "/fluent-bit/etc/fluent-bit.conf"]

FROM installed AS standard
COPY docker/fluent-bit.conf /fluent-bit/etc/
ENTRYPOINT ["/fluent-bit/bin/fluent-bit", "-e", "/fluent-bit/lib/out_datadog_logs.so"]
CMD ["-c", "/fluent-bit/etc/fluent-bit.conf"]
