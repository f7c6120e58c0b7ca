CREATE TABLE people (id STRING, name STRING, city STRING,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'canal-json'
);

CREATE TABLE stored (id STRING, d ROW<name STRING, city STRING>,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.interval' = '1h',
  'sink.buffer-flush.max-rows' = '${ROWS_PER_FLUSH}',
  'sink.ignore-null-value' = '${IGNORE_NULLS}'
);

INSERT INTO stored SELECT id, ROW(name, city) FROM people;
