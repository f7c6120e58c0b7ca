SET 'table.local-time-zone' = 'America/New_York';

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

CREATE TABLE totals (
  rowkey STRING,
  n ROW<orders BIGINT, paid_ids BIGINT, items BIGINT, mean BIGINT, lowest INT, highest BIGINT, spread BIGINT>
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

CREATE VIEW sums AS
SELECT user_id, COALESCE(status, '-') AS state, window_end, COUNT(1) AS orders,
  COUNT(DISTINCT id) FILTER (WHERE paid) AS paid_ids, SUM(CAST(quantity AS BIGINT)) AS items,
  AVG(CAST(quantity AS BIGINT)) AS mean, MIN(quantity) AS lowest, MAX(big) AS highest, MAX(id) - MIN(id) AS spread
FROM TABLE(HOP(TABLE orders, DESCRIPTOR(placed), INTERVAL '20' MINUTES, INTERVAL '1' HOUR))
WHERE id <> 7
GROUP BY window_start, window_end, user_id, COALESCE(status, '-');

INSERT INTO totals
SELECT CONCAT_WS('|', user_id, state, CAST(window_end AS STRING)),
  ROW(orders, paid_ids, items, mean, lowest, highest, spread)
FROM sums;
