SET 'table.local-time-zone' = 'America/New_York';

CREATE TABLE orders (
  id BIGINT, note STRING, code CHAR(3), label VARCHAR(4), paid BOOLEAN, tiny TINYINT, small SMALLINT, quantity INT,
  big BIGINT, ratio FLOAT, score DOUBLE, amount DECIMAL(10, 2), huge DECIMAL(38, 10), whole DECIMAL, `day` DATE,
  opens TIME, closes TIME(3), created TIMESTAMP(3), changed TIMESTAMP(0), seen TIMESTAMP_LTZ(3), photo BYTES,
  digest BINARY(2), token VARBINARY(3),
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'debezium-json'
);

CREATE TABLE stored (
  id BIGINT,
  d ROW<note STRING, code CHAR(3), label VARCHAR(4), paid BOOLEAN, photo BYTES, digest BINARY(2), token VARBINARY(3)>,
  n ROW<tiny TINYINT, small SMALLINT, quantity INT, big BIGINT, ratio FLOAT, score DOUBLE, amount DECIMAL(10, 2),
        huge DECIMAL(38, 10), whole DECIMAL>,
  t ROW<`day` DATE, opens TIME, closes TIME(3), created TIMESTAMP(3), changed TIMESTAMP(0), seen TIMESTAMP_LTZ(3)>,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h',
  'null-string-literal' = '<none>'
);

INSERT INTO stored SELECT id,
  ROW(note, code, label, paid, photo, digest, token),
  ROW(tiny, small, quantity, big, ratio, score, amount, huge, whole),
  ROW(`day`, opens, closes, created, changed, seen)
FROM orders;
