.PHONY: build demo test lint bench clean

build:
	go build -o bin/ ./cmd/healthctl

demo: build
	bin/healthctl demo

# Starts the servers that it needs, and ends with a list of what it skipped.
test:
	go tool gotestsum --format pkgname -- -timeout 15m ./...

lint:
	go vet ./...
	golangci-lint run

# For example: make bench SIZE=quick BENCH="-rows W2,I1"
SIZE = full
bench: build
	go run ./bench -size $(SIZE) $(BENCH)

clean:
	rm -rf bin healthctl-demo
