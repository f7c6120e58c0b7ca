-- In this zone, hours begin at half past the hours of UTC.
SET 'table.local-time-zone' = 'Asia/Kolkata';

CREATE TABLE orders (
  user_id STRING, status STRING, note STRING, small SMALLINT, tiny TINYINT, amount DECIMAL(10, 2), weight DOUBLE,
  paid BOOLEAN, created TIMESTAMP(3), event_time BIGINT,
  placed AS TO_TIMESTAMP_LTZ(event_time, 3),
  WATERMARK FOR placed AS placed - INTERVAL '2' MINUTE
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
  d ROW<orders BIGINT, notes BIGINT, statuses BIGINT, paid BIGINT, first_status STRING>,
  n ROW<amount DECIMAL(38, 2), mean DECIMAL(38, 6), rounded DECIMAL(12, 2), paid_amount DECIMAL(20, 2), items BIGINT,
        mean_items INT, lowest TINYINT, weight DOUBLE, mean_weight DOUBLE>,
  t ROW<opens TIMESTAMP(3), closes TIMESTAMP(3), newest TIMESTAMP(3)>,
  PRIMARY KEY (rowkey) NOT ENFORCED
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

INSERT INTO totals
SELECT CONCAT(user_id, '_', DATE_FORMAT(window_start, 'yyyyMMddHHmm')),
  ROW(COUNT(*), COUNT(note), COUNT(DISTINCT status), COUNT(*) FILTER (WHERE paid), MIN(status)),
  ROW(SUM(amount), AVG(amount), AVG(amount), SUM(amount) FILTER (WHERE status = 'PAID'), SUM(CAST(small AS INT)),
    AVG(small), MIN(tiny), SUM(weight), AVG(weight)),
  ROW(window_start, window_end, MAX(created))
FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(placed), INTERVAL '1' HOUR))
GROUP BY user_id, window_start, window_end;
