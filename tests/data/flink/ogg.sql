CREATE TABLE orders (
  id BIGINT, region STRING, note STRING, score DOUBLE, `day` DATE, iso TIMESTAMP(3),
  PRIMARY KEY (region, id) NOT ENFORCED
) WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'ogg-json',
  'ogg-json.timestamp-format.standard' = 'ISO-8601'
);

CREATE TABLE stored (rowkey BYTES, d ROW<note STRING, score DOUBLE>, t ROW<`day` DATE, iso TIMESTAMP(3)>) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

INSERT INTO stored
SELECT CAST(CONCAT_WS('#', region, LPAD(CAST(id AS STRING), 6, '0')) AS BYTES), (note, score), (`day`, iso) FROM orders;
