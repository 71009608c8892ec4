# From the repository's root: docker build -f deploy/Dockerfile -t headcount:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo xtask cargo build --release --locked --features etcd \
    && install -D target/release/headcount /image/usr/local/bin/headcount \
    && mkdir /empty

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /image /
# A volume that is mounted on either folder starts out with its owner.
COPY --from=build --chown=65532:65532 --chmod=700 /empty /var/lib/headcount
COPY --from=build --chown=65532:65532 --chmod=700 /empty /var/cache/headcount
USER 65532:65532
ENV HEADCOUNT_DATA=/var/lib/headcount \
    HEADCOUNT_CACHE_DIR=/var/cache/headcount \
    HEADCOUNT_LISTEN=0.0.0.0:7433
EXPOSE 7433
ENTRYPOINT ["headcount"]
CMD ["serve"]
