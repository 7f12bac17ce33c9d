FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make build VERSION=$VERSION

FROM debian:bookworm-slim
# More for agents to use, such as "chromium espeak-ng".
ARG PACKAGES=""
RUN apt-get update \
 && apt-get install -y --no-install-recommends bash ca-certificates curl git openssh-client procps python3 ripgrep tini $PACKAGES \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --create-home --shell /bin/bash drover \
 && install -d -o drover -g drover -m 700 /var/lib/drover /var/lib/drover-blobs
COPY --from=build /src/bin/drover /usr/local/bin/drover
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV HOME=/home/drover DROVER_HOME=/var/lib/drover
WORKDIR /home/drover
# tini reaps the processes that agents' commands leave behind.
ENTRYPOINT ["tini", "--", "drover"]
CMD ["worker"]
