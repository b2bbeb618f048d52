# From the top of the repository: docker build -f deploy/Dockerfile -t querygate .

# Rust 1.95 and 1.96.0 can miscompile optimised code: https://github.com/rust-lang/rust/issues/158206
# 1.97.0 and 1.98.0 each needed a point release for a similar reason, so the version is exact.
FROM rust:1.98.1-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/querygate /querygate

FROM debian:bookworm-slim
# For upstreams, key sets, Redis and PostgreSQL over TLS.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /querygate /usr/local/bin/querygate
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# Mount config/ and queries/ here.
WORKDIR /etc/querygate
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=3s \
    CMD ["querygate", "call", "GET", "http://127.0.0.1:8080/healthz", "--attempts", "1"]
ENTRYPOINT ["querygate"]
CMD ["serve"]
