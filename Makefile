# run, test, build and demo need only Go and make.
export CGO_ENABLED := 0

.PHONY: build run demo test test-race test-peers lint generate

build:
	go build -o bin/coffer .

run: build
	bin/coffer server

demo: build
	sh e2e/demo.sh bin/coffer

test:
	go test ./...

# The race detector needs a C compiler.
test-race:
	CGO_ENABLED=1 go test -race ./...

# Tests against real outside programs; docs/development.md lists them.
test-peers:
	go test -count=1 -tags peers -run '^TestPeer' -timeout 15m ./e2e/...

lint:
	go vet -tags peers ./...
	golangci-lint run

# Needs buf.
generate:
	buf generate
