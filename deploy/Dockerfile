# From the repository's root:
#   docker build -f deploy/Dockerfile --build-arg VERSION=v1.2.3 -t coffer .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
# Plugins run from a copy in /tmp, so it must be writable and not noexec.
RUN CGO_ENABLED=0 go build -trimpath -o /image/usr/bin/coffer \
        -ldflags "-s -w -X github.com/coffer/coffer/command.version=${VERSION}" . \
    && install -Dm644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
    && install -d -m1777 /image/tmp \
    && install -d -m700 -o65532 -g65532 /image/var/lib/coffer

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
EXPOSE 4746 4747 4748
ENTRYPOINT ["/usr/bin/coffer"]
CMD ["--help"]
