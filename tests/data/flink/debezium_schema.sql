/* A row moves when its user changes,
   and goes when it becomes a draft. */
CREATE TABLE `orders` (
  `id` BIGINT NOT NULL COMMENT 'the order''s number; never reused',
  `user_id` STRING, -- it's not a part of the key
  `status` STRING,
  `amount` DECIMAL(10, 2),
  `event_time` BIGINT,
  PRIMARY KEY (`id`) NOT ENFORCED
) COMMENT 'from PostgreSQL' WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'value.format' = 'debezium-json',
  'value.debezium-json.schema-include' = 'true'
);

CREATE TABLE stored (
  rowkey STRING PRIMARY KEY NOT ENFORCED,
  d ROW<status STRING, amount DECIMAL(10, 2)>,
  t ROW<placed TIMESTAMP_LTZ(3)>
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

INSERT INTO stored
SELECT CONCAT(SUBSTRING(MD5(user_id), 1, 2), '_', CAST(id AS STRING)),
  ROW(status, amount),
  ROW(TO_TIMESTAMP_LTZ(event_time, 3))
FROM orders
WHERE status <> 'DRAFT';
