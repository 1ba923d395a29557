# syntax=docker/dockerfile:1
# From the root of the repository: docker build -f deploy/Dockerfile -t skillway:0.1.0 .

FROM rust:1.95-bookworm AS build
ARG MODEL=https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9
ADD --checksum=sha256:da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0 \
    ${MODEL}/tokenizer.json /model/tokenizer.json
ADD --checksum=sha256:afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1 \
    ${MODEL}/onnx/model_quantized.onnx /model/onnx/model_quantized.onnx
RUN chmod -R a+rX /model
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked -p skillway && cp target/release/skillway /skillway

FROM debian:bookworm-slim
# Workers need a sandbox, Python for scripts, and git for skill libraries. With etcd, one image runs a whole cluster.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates bubblewrap python3 python3-venv git etcd-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/skillway skillway
COPY --from=build /model /opt/skillway/all-MiniLM-L6-v2
COPY --from=build /skillway /usr/local/bin/skillway
ENV SKILLWAY_MODEL=/opt/skillway/all-MiniLM-L6-v2
ENV HOME=/var/lib/skillway
USER 10001:10001
WORKDIR /var/lib/skillway
EXPOSE 7400 7401 7410 7420
ENTRYPOINT ["skillway"]
CMD ["--help"]
