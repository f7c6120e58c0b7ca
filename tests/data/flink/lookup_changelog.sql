CREATE TABLE orders (
  id BIGINT, parent BIGINT, quantity INT, now AS PROCTIME(), PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'debezium-json'
);

CREATE TABLE earlier (
  id BIGINT, d ROW<note STRING, paid BOOLEAN>, n ROW<amount DECIMAL(10, 2)>,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${DIMENSION}',
  'zookeeper.quorum' = '${ZOOKEEPER}'
);

CREATE TABLE stored (
  rowkey VARCHAR(12), d ROW<note STRING, paid BOOLEAN>, n ROW<parent BIGINT, total DECIMAL(21, 2), next_note STRING>,
  PRIMARY KEY (rowkey) NOT ENFORCED
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h'
);

INSERT INTO stored
SELECT MD5(CAST(orders.id AS STRING)), p.d, ROW(p.id, p.amount * quantity, q.note)
FROM orders
JOIN earlier FOR SYSTEM_TIME AS OF orders.now AS p ON p.id = orders.parent AND p.n.amount IS NOT NULL
LEFT JOIN earlier FOR SYSTEM_TIME AS OF orders.now AS q ON orders.parent + 1 = q.id
WHERE p.d.paid IS NOT FALSE;
