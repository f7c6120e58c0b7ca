-- The columns have other types than the values that they get.
SET 'table.local-time-zone' = 'Asia/Shanghai';

CREATE TABLE orders (
  id BIGINT, note STRING, code CHAR(3), label VARCHAR(4), paid BOOLEAN, tiny TINYINT, small SMALLINT, quantity INT,
  big BIGINT, ratio FLOAT, score DOUBLE, amount DECIMAL(10, 2), huge DECIMAL(38, 10), whole DECIMAL, `day` DATE,
  opens TIME, closes TIME(3), created TIMESTAMP(3), changed TIMESTAMP(0), seen TIMESTAMP_LTZ(3), photo BYTES,
  digest BINARY(2), token VARBINARY(3), `precise` TIMESTAMP(6), weight DOUBLE
) WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'json'
);

CREATE TABLE stored (
  id DECIMAL(21, 1),
  d ROW<note VARCHAR(2), code STRING, label VARCHAR(1), photo BYTES, token VARBINARY(4), `nothing` INT,
        `fixed` STRING, wider VARCHAR(5), alike VARCHAR(4), unlimited VARCHAR, shorter VARCHAR(2), computed VARCHAR(5),
        halfway STRING>,
  n ROW<tiny INT, small DECIMAL(8, 1), quantity BIGINT, big DOUBLE, ratio DOUBLE, amount DECIMAL(12, 1), unit BIGINT,
        cents DOUBLE, half FLOAT>,
  t ROW<created TIMESTAMP(0), changed TIMESTAMP(3), seen TIMESTAMP_LTZ(1), `precise` TIMESTAMP(3),
        wall TIMESTAMP(3), instant TIMESTAMP_LTZ(3), opens TIME(3), closes TIME, alike TIMESTAMP(0)>
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

INSERT INTO stored (t, id, d, n) SELECT
  ROW(created, changed, seen, `precise`, seen, created, opens, closes, changed),
  id,
  ROW(note, code, label, photo, token, CAST(NULL AS INT), 'it''s', label, label, note, code, REVERSE(note),
    CAST(CAST(weight + 200000.125 AS FLOAT) AS STRING)),
  ROW(tiny, small, quantity, big, ratio, amount, 1, amount, 0.5)
FROM orders;
