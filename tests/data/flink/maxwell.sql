create table orders (
  id bigint, user_id string, status string, quantity int, amount decimal(10, 2), paid boolean,
  total as quantity * amount,
  primary key (id) not enforced
) with (
  'connector' = 'kafka',
  'topic' = '${TOPIC}',
  'properties.bootstrap.servers' = '${BROKER}',
  'properties.group.id' = '${GROUP}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'maxwell-json'
);

create table stored (
  rowkey string, d row(status string, total decimal(21, 2), size string), primary key (rowkey) not enforced
) with (
  'connector' = 'hbase-2.2',
  'table-name' = '${TABLE}',
  'zookeeper.quorum' = '${ZOOKEEPER}',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1h',
  'null-string-literal' = ''
);

insert into stored
select reverse(user_id) || '|' || cast(id as string) rowkey,
  row(lower(status), total, case when quantity > 0 then 'large' when quantity <= 0 then 'no' end) d
from orders o
where o.paid or quantity is null;
