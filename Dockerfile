# The default target is the sink. The `hbase` target is a one-process HBase for docker-compose.yml.

FROM maven:3.9-eclipse-temurin-17 AS hbase
WORKDIR /hbase
COPY scripts/stack.d/hbase/ .
RUN mvn -B -q dependency:copy-dependencies -DoutputDirectory=lib && javac -proc:none -cp 'lib/*' -d conf Probe.java
COPY conf/compose/hbase-site.xml conf/
COPY scripts/stack.d/jvm.options .
ENV CLASSPATH=/hbase/conf:/hbase/lib/*
CMD ["java", "@jvm.options", "org.apache.hadoop.hbase.master.HMaster", "start"]

FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libclang-dev libkrb5-dev libsasl2-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked --features kerberos

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libssl3 zlib1g \
    libgssapi-krb5-2 libsasl2-2 libsasl2-modules-gssapi-mit \
    && rm -rf /var/lib/apt/lists/* && useradd --system hbase-sink
COPY --from=build /src/target/release/hbase-sink /usr/bin/
USER hbase-sink
ENTRYPOINT ["hbase-sink"]
CMD ["run"]
