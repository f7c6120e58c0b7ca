-- Two tables from one topic, through views.
SET 'pipeline.name' = 'orders; all of them';
SET 'table.local-time-zone' = 'America/New_York';

CREATE TEMPORARY TABLE IF NOT EXISTS orders (
  record_key STRING,
  status STRING,
  note STRING,
  event_time BIGINT,
  created TIMESTAMP(3),
  address ROW<city STRING, geo ROW<lat DOUBLE, lon DOUBLE>>,
  tags ARRAY<STRING>,
  counts MAP<STRING, INT>,
  placed AS TO_TIMESTAMP_LTZ(event_time, 3),
  `topic` STRING METADATA VIRTUAL,
  part INT METADATA FROM 'partition' VIRTUAL,
  `offset` BIGINT METADATA VIRTUAL,
  sent TIMESTAMP(3) METADATA FROM 'timestamp' VIRTUAL
) WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'key.format' = 'raw',
  'key.fields' = 'record_key',
  'value.format' = 'json',
  'value.fields-include' = 'EXCEPT_KEY'
);

CREATE TABLE places (rowkey STRING, d ROW<city STRING, tag STRING, hits INT>, n ROW<lat DOUBLE, lon DOUBLE>) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

CREATE TABLE journal (
  rowkey STRING,
  d ROW<`topic` STRING, note STRING>,
  t ROW<sent TIMESTAMP(3), placed_hour STRING, placed_day DATE, epoch BIGINT>
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${SECOND_TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

CREATE VIEW known AS SELECT * FROM orders WHERE status IS NOT NULL;

CREATE TEMPORARY VIEW located (rowkey, city, geo, tag, hits) COMMENT 'not drafts' AS
SELECT k.record_key, city, address.geo, tags[1], counts['views']
FROM known AS k WHERE status NOT LIKE 'D%' OR note = '';

EXECUTE STATEMENT SET BEGIN
  INSERT INTO places SELECT rowkey, ROW(city, tag, hits + 1), ROW(l.place.lat, l.lon)
  FROM located AS l (rowkey, city, place, tag, hits);
  INSERT INTO journal
  SELECT CONCAT(CAST(part AS STRING), '-', CAST(`offset` AS STRING)),
    ROW(`topic`, UPPER(note)),
    ROW(sent, DATE_FORMAT(placed, 'yyyy-MM-dd HH'), CAST(placed AS DATE), UNIX_TIMESTAMP(CAST(created AS STRING)))
  FROM (SELECT * FROM known) WHERE `offset` % 3 <> 0;
END;
