VERSION ?= $(shell sed -n 's/^\#\# \([0-9][0-9.]*\).*/\1/p' CHANGELOG.md | head -n 1)
PLUGIN := build/out_datadog_logs.so
GO_BUILD = CGO_ENABLED=1 go build -trimpath -buildmode=c-shared -ldflags '-s -w -X main.version=$(VERSION)'
# The end-to-end tests mostly wait, so more of them run at once than there are cores.
GO_TEST := go test -count=1 -parallel 8 -timeout 30m

.PHONY: build demo test e2e bench soak lint clean

build:
	$(GO_BUILD) -o $(PLUGIN) ./plugin

build/loader: test/loader/loader.c
	mkdir -p build
	$(CC) -O2 -Wall -Wextra -Werror -o $@ $< -ldl

demo: build build/loader
	go run ./test/cmd/demo

test: build build/loader
	$(GO_TEST) -race ./...
	@command -v "$${FLUENT_BIT:-fluent-bit}" >/dev/null || \
		echo 'NOTICE: no Fluent Bit is in FLUENT_BIT or on PATH, so the tests that need one were SKIPPED.'

e2e: build build/loader
	$(GO_TEST) ./test/e2e -strict $(ARGS)

bench: build
	go run ./test/cmd/bench $(ARGS)

soak: build
	go run ./test/cmd/soak $(ARGS)

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	go vet ./...
	golangci-lint run ./...

clean:
	rm -rf build dist
