CREATE TABLE orders (id BIGINT, parent BIGINT, status STRING, now AS PROCTIME()) WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'json'
);

CREATE TABLE earlier (
  id BIGINT,
  d ROW<note STRING, code CHAR(3), label VARCHAR(4), paid BOOLEAN, photo BYTES, digest BINARY(2), token VARBINARY(3)>,
  n ROW<tiny TINYINT, small SMALLINT, quantity INT, big BIGINT, ratio FLOAT, score DOUBLE, amount DECIMAL(10, 2),
        huge DECIMAL(38, 10), whole DECIMAL>,
  t ROW<`day` DATE, opens TIME, closes TIME(3), created TIMESTAMP(3), changed TIMESTAMP(0), seen TIMESTAMP_LTZ(3)>,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${DIMENSION}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'lookup.cache' = 'PARTIAL',
  'lookup.partial-cache.max-rows' = '50',
  'lookup.partial-cache.expire-after-write' = '10min'
);

CREATE TABLE stored (
  id BIGINT,
  d ROW<note STRING, code CHAR(3), label VARCHAR(4), paid BOOLEAN, photo BYTES, digest BINARY(2), token VARBINARY(3)>,
  n ROW<tiny TINYINT, small SMALLINT, quantity INT, big BIGINT, ratio FLOAT, score DOUBLE, amount DECIMAL(10, 2),
        huge DECIMAL(38, 10), whole DECIMAL>,
  t ROW<`day` DATE, opens TIME, closes TIME(3), created TIMESTAMP(3), changed TIMESTAMP(0), seen TIMESTAMP_LTZ(3)>
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h',
  'null-string-literal' = '?'
);

INSERT INTO stored SELECT o.id,
  ROW(COALESCE(e.d.note, o.status), e.d.code, d.label, d.paid, d.photo, d.digest, d.token),
  ROW(e.n.tiny, e.n.small, n.quantity, n.big, n.ratio, n.score, n.amount, n.huge, n.whole),
  ROW(e.t.`day`, e.t.opens, e.t.closes, e.t.created, e.t.changed, e.t.seen)
FROM orders AS o LEFT JOIN earlier FOR SYSTEM_TIME AS OF o.now AS e ON o.parent = e.id;
