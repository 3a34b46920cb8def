# From the top of the checkout: docker build --file infra/Dockerfile --tag countersign .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/countersign /countersign && scripts/notices > NOTICES

FROM debian:bookworm-slim
# Postgres runs only when no database URL is given. Its data needs the major version that wrote it.
# Its packages make a cluster and a TLS key, which must not be shared by everyone who has the image.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl postgresql-15 \
    && rm -rf /var/lib/apt/lists/* /var/lib/postgresql/15 /etc/ssl/private/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/countersign --shell /usr/sbin/nologin countersign \
    && install --directory --owner countersign --group countersign --mode 700 /var/lib/countersign
COPY --from=build /countersign /usr/bin/countersign
COPY --from=build /source/LICENSE /source/NOTICES /usr/share/doc/countersign/

ENV COUNTERSIGN_DATA_DIR=/var/lib/countersign \
    COUNTERSIGN_LISTEN=0.0.0.0
USER 10001:10001
WORKDIR /var/lib/countersign
VOLUME ["/var/lib/countersign"]
EXPOSE 8750
HEALTHCHECK --start-period=60s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8750/readyz"]
ENTRYPOINT ["countersign"]
CMD ["serve"]
