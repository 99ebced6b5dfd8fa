FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN make build VERSION="$VERSION"

# DuckDB needs the C++ runtime, which this image has beside the certificates.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/bin/chronoform /usr/local/bin/chronoform
WORKDIR /project
ENTRYPOINT ["chronoform"]
