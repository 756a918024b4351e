FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends npm
WORKDIR /src
COPY . .
RUN cargo build --locked --release && deploy/install /out

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl libssl3 tzdata \
    && rm -r /var/lib/apt/lists \
    && useradd --system sledger \
    && install -d -o sledger /var/lib/sledger
COPY --from=build /out /usr/local
USER sledger
ENV SLEDGER_DATA=/var/lib/sledger
VOLUME /var/lib/sledger
CMD ["sledger", "serve"]
