-- The syntax from before windows were table functions.
CREATE TABLE orders (
  id BIGINT, user_id STRING, status STRING, quantity INT, big BIGINT, paid BOOLEAN, placed TIMESTAMP(3),
  WATERMARK FOR placed AS placed - INTERVAL '90' SECOND
) WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'json'
);

CREATE TABLE totals (rowkey STRING, n ROW<orders BIGINT, highest INT, closes TIMESTAMP(3)>) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

INSERT INTO totals
SELECT CONCAT(user_id, '@', CAST(opens AS STRING)), ROW(orders, highest, closes)
FROM (
  SELECT user_id, TUMBLE_START(placed, INTERVAL '30' MINUTE) AS opens, TUMBLE_END(placed, INTERVAL '30' MINUTE) AS closes,
    COUNT(*) AS orders, MAX(quantity) AS highest
  FROM orders
  GROUP BY TUMBLE(placed, INTERVAL '30' MINUTE), user_id
);
