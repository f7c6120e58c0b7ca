CREATE TABLE people (id STRING, name STRING, city STRING, now AS PROCTIME(),
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'canal-json'
);

CREATE TABLE stored (id STRING, d ROW<name STRING, city STRING>) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}'
);

CREATE TABLE cities (code STRING, d ROW<title STRING>) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = '${DIMENSION}',
  'zookeeper.quorum' = '${ZOOKEEPER}'
);

INSERT INTO stored SELECT id, ROW(name, title) FROM people JOIN cities FOR SYSTEM_TIME AS OF people.now ON city = code;
