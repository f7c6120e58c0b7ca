CREATE TABLE orders (
  id BIGINT, user_id STRING, status STRING, amount DECIMAL(10, 2), event_time BIGINT,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'upsert-kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.bounded.mode' = 'latest-offset',
  'key.format' = 'json',
  'value.format' = 'json'
);

CREATE TABLE stored (rowkey STRING, d ROW<status STRING, amount DECIMAL(10, 2)>, PRIMARY KEY (rowkey) NOT ENFORCED) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

INSERT INTO stored
SELECT CONCAT_WS('_', LPAD(CAST(HASH_CODE(user_id) % 16 AS STRING), 2, '0'), REVERSE(user_id),
    CAST(9223372036854775807 - event_time AS STRING)),
  ROW(status, amount)
FROM orders
WHERE status IS NULL OR status IN ('NEW', 'PAID');
