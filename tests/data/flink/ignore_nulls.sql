CREATE TABLE orders (id BIGINT, note STRING, quantity INT, amount DECIMAL(10, 2), photo BYTES) WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'key.format' = 'json',
  'key.fields' = 'id',
  'value.format' = 'json'
);

CREATE TABLE stored (
  id BIGINT,
  d ROW<id BIGINT, note STRING, photo BYTES>,
  n ROW<quantity INT, amount DECIMAL(10, 2)>,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '1',
  'sink.ignore-null-value' = 'true'
);

INSERT INTO stored SELECT id, ROW(id, note, photo), ROW(quantity, amount) FROM orders;
