SET 'table.local-time-zone' = 'Asia/Shanghai';

CREATE TABLE orders (
  id INT,
  created TIMESTAMP(3),
  source_time TIMESTAMP_LTZ(3) METADATA FROM 'value.source.timestamp' VIRTUAL,
  `offset` BIGINT METADATA VIRTUAL,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'debezium-json'
);

CREATE TABLE stored (
  id INT,
  d ROW<created TIMESTAMP(3), source_time TIMESTAMP_LTZ(3), source_hour STRING, `offset` BIGINT>,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

INSERT INTO stored SELECT id, ROW(created, source_time, DATE_FORMAT(source_time, 'yyyyMMddHH'), `offset`) FROM orders;
