# run, test, build and demo need only Go and make.
export CGO_ENABLED := 0

.PHONY: build run demo test test-race test-peers test-faults lint generate

build:
	go build -o bin/coffer .

run: build
	bin/coffer server

demo: build
	sh e2e/demo.sh bin/coffer

test:
	go test ./...
	go test -C e2e/nomadapi -count=1 ./...

# The race detector needs a C compiler.
test-race:
	CGO_ENABLED=1 go test -race ./...

# Tests against real outside programs; docs/development.md lists them.
test-peers:
	go test -count=1 -tags peers -run '^TestPeer' -timeout 15m ./e2e/...

# Real servers under load, while they are killed, paused and partitioned. Needs Linux.
FAULT_SEED ?= 1
FAULT_DURATION ?= 30s
FAULT_SERVERS ?= 3
test-faults:
	go test -count=1 -v -tags faults -timeout 0 ./e2e/faults -seed $(FAULT_SEED) -duration $(FAULT_DURATION) -servers $(FAULT_SERVERS)

lint:
	go vet -tags peers,faults ./...
	golangci-lint run
	cd e2e/nomadapi && golangci-lint run

# Needs buf.
generate:
	buf generate
