VERSION ?= $(shell sed -n 's/^\#\# \([0-9][0-9.]*\).*/\1/p' CHANGELOG.md | head -n 1)
GO_BUILD = CGO_ENABLED=1 go build -trimpath -buildmode=c-shared -ldflags '-s -w -X main.version=$(VERSION)'
# The end-to-end tests mostly wait, so more of them run at once than there are cores.
GO_TEST := go test -count=1 -parallel 8 -timeout 30m

DOCKER ?= docker
IMAGE ?= fluent-bit-datadog-logs:$(VERSION)

ZIG ?= zig
# 2.49.2 needs a version of github.com/anchore/ar that the module proxy in CI does not serve.
NFPM ?= go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.49.1
# The version in Amazon Linux 2.
GLIBC := 2.26
PACKAGE := fluent-bit-datadog-logs
ARCHIVE = $(PACKAGE)-$(VERSION)-linux
zig_amd64 := x86_64
zig_arm64 := aarch64

.PHONY: build demo test e2e test-install lint bench soak cluster image dist clean

build:
	$(GO_BUILD) -o build/out_datadog_logs.so ./plugin

build/loader: test/loader/loader.c
	mkdir -p build
	$(CC) -O2 -Wall -Wextra -Werror -o $@ $< -ldl

# The notices of Go and of each module that is linked in. It fails if one has none.
build/licenses: go.mod
	rm -rf $@ $@.new
	{ echo go "$$(go env GOROOT)"; go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./plugin; } | sort -u | \
	while read -r module dir; do \
		(cd "$$dir" && find . -type f \( -iname 'LICENSE*' -o -iname 'COPYING*' -o -iname 'NOTICE*' -o -name PATENTS \) -not -path './src/*' -not -path '*/testdata/*') | grep . | \
		{ found=; while read -r file; do found=yes; install -D -m 644 "$$dir/$$file" "$@.new/$$module/$$file"; done; test -n "$$found"; } || \
		{ echo "$$module has no licence file"; exit 1; }; \
	done
	mv $@.new $@

demo: build build/loader
	go run ./test/cmd/demo

# The race detector slows the sender's simulations tenfold, so it gets only a sample of them.
# It also adds allocations, which the tests of entry count. It cannot see into another
# process, so the tests that load the plugin go without it, one package at a time.
test:
	$(GO_TEST) -race ./batcher/... ./plugin/... ./sender/...
	$(GO_TEST) -p 1 ./test/... ./plugin/internal/entry
	$(GO_TEST) -race ./test/sending -run 'TestPromisesHold|TestAnyWeather' -rapid.checks 10 -seeds 2
	@command -v "$${FLUENT_BIT:-fluent-bit}" >/dev/null || \
		echo 'NOTICE: no Fluent Bit is in FLUENT_BIT or on PATH, so the tests that need one were SKIPPED.'

e2e:
	$(GO_TEST) ./test/e2e -strict $(ARGS)

test-install: dist build/0.2.0/out_datadog_logs.so
	$(GO_TEST) ./test/install -strict -previous $(CURDIR)/build/0.2.0/out_datadog_logs.so $(ARGS)

# Release 0.2.0, to upgrade from. It needs a clone with its history.
build/0.2.0/out_datadog_logs.so:
	mkdir -p $(@D)/source
	git archive da8d77c | tar -x -C $(@D)/source
	$(MAKE) -C $(@D)/source build VERSION=0.2.0
	mv $(@D)/source/build/$(@F) $@
	rm -rf $(@D)/source

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	go vet ./...
	golangci-lint run ./...

bench soak cluster: build
	go run ./test/cmd/$@ $(ARGS)

image:
	$(DOCKER) build -f docker/Dockerfile -t $(IMAGE) $(ARGS) .

dist: dist-amd64 dist-arm64
	cd dist && sha256sum $(ARCHIVE)-*.tar.gz $(PACKAGE)_$(VERSION)-*.deb $(PACKAGE)-$(VERSION)-*.rpm > SHA256SUMS

dist-%: build/licenses
	rm -rf build/$(ARCHIVE)-$*
	mkdir -p dist build/$(ARCHIVE)-$*
	GOOS=linux GOARCH=$* CC='$(ZIG) cc -target $(zig_$*)-linux-gnu.$(GLIBC)' $(GO_BUILD) -o build/$*/out_datadog_logs.so ./plugin
	@needed=$$(readelf -V build/$*/out_datadog_logs.so | sed -n 's/.*GLIBC_\([0-9.]*\).*/\1/p' | sort -V | tail -n 1); \
		echo "$* needs glibc $$needed"; \
		test -n "$$needed" && printf '%s\n' "$$needed" $(GLIBC) | sort -V -C || { echo "the most allowed is $(GLIBC)"; exit 1; }
	cp -R build/$*/out_datadog_logs.so build/licenses README.md CHANGELOG.md docs docker build/$(ARCHIVE)-$*/
	chmod -R u=rwX,go=rX build/$(ARCHIVE)-$*
	tar -czf dist/$(ARCHIVE)-$*.tar.gz --owner=0 --group=0 -C build $(ARCHIVE)-$*
	cd build/$(ARCHIVE)-$* && for format in deb rpm; do \
		VERSION=$(VERSION) ARCH=$* $(NFPM) package --config ../../packaging/nfpm.yaml --packager $$format --target ../../dist || exit; \
	done

clean:
	rm -rf build dist
