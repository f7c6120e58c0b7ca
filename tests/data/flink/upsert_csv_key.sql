CREATE TABLE orders (
  k_area STRING, k_number BIGINT, note STRING, big BIGINT, PRIMARY KEY (k_area, k_number) NOT ENFORCED
) WITH (
  'connector' = 'upsert-kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.bounded.mode' = 'latest-offset',
  'key.format' = 'csv',
  'key.csv.field-delimiter' = ';',
  'key.fields-prefix' = 'k_',
  'value.format' = 'json',
  'value.fields-include' = 'EXCEPT_KEY'
);

CREATE TABLE stored (rowkey STRING, d ROW<note STRING, big BIGINT>, PRIMARY KEY (rowkey) NOT ENFORCED) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

INSERT INTO stored SELECT k_area || ':' || CAST(k_number AS STRING), ROW(note, big) FROM orders;
