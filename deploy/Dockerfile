# From the repository's root: docker build -f deploy/Dockerfile -t keelward .
FROM node:22-trixie-slim AS node

FROM rust:1.95-trixie AS build
# With npm on PATH, the build includes the console.
COPY --from=node /usr/local/bin/ /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/ /usr/local/lib/node_modules/

ARG HELM_VERSION=4.2.0
WORKDIR /helm
RUN set -eu; \
    platform="linux-$(dpkg --print-architecture)"; \
    archive="helm-v$HELM_VERSION-$platform.tar.gz"; \
    curl -fsSL --remote-name-all "https://get.helm.sh/$archive" "https://get.helm.sh/$archive.sha256sum"; \
    sha256sum --check "$archive.sha256sum"; \
    tar -xzf "$archive" --strip-components 1 "$platform/helm"

WORKDIR /src
COPY . .
RUN cargo build --release --locked -p keelward

FROM debian:trixie-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /helm/helm /src/target/release/keelward /usr/local/bin/
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data keelward && \
    install -d -o keelward -g keelward -m 0700 /data
USER 10001:10001
ENV KEELWARD_DATA_DIR=/data KEELWARD_LISTEN=0.0.0.0:8443 MIMALLOC_ALLOW_THP=0
EXPOSE 8443
ENTRYPOINT ["keelward"]
CMD ["serve"]
