# shellcheck shell=bash
# Sourced by scripts/stack: writes the servers' settings. Everything listens on loopback alone.

# hadoop_xml turns NAME=VALUE lines into a Hadoop configuration file.
hadoop_xml() {
  echo '<configuration>'
  sed -E 's|^([^=]+)=(.*)$|  <property><name>\1</name><value>\2</value></property>|'
  echo '</configuration>'
}

# hbase_basics DIR. Of two lines with one name, Hadoop and Kafka take the later.
hbase_basics() {
  cat <<EOF
hbase.tmp.dir=$1/hbase
hbase.wal.provider=filesystem
hbase.unsafe.stream.capability.enforce=false
hbase.zookeeper.quorum=127.0.0.1
hbase.zookeeper.property.clientPort=12181
hbase.master.port=16100
hbase.regionserver.port=16120
hbase.master.ipc.address=127.0.0.1
hbase.regionserver.ipc.address=127.0.0.1
hbase.regionserver.thrift.ipaddress=127.0.0.1
hbase.master.hostname=localhost
hbase.unsafe.regionserver.hostname=localhost
hbase.master.info.port=-1
hbase.regionserver.info.port=-1
hbase.thrift.info.port=-1
hbase.procedure.remote.dispatcher.delay.msec=10
EOF
}

# write_settings DIR LAYOUT
# The cluster does without MSLAB, whose 2 MiB for each family would fill the heap with the tests' many small tables.
write_settings() {
  local run=$1 layout=$2 conf=$1/conf
  # The HDFS daemons refuse to start without these folders on the class path.
  mkdir -p "$conf"/webapps/{hdfs,datanode,static}

  cat >"$conf/log4j.properties" <<EOF
log4j.rootLogger=\${log.level}, out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.Target=System.err
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d %p %c{1}: %m%n
EOF

  cat >"$conf/kafka.properties" <<EOF
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:19092,CONTROLLER://127.0.0.1:19093
advertised.listeners=PLAINTEXT://127.0.0.1:19092
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:19093
log.dirs=$run/kafka
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=2
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
message.max.bytes=33554432
log.index.size.max.bytes=1048576
EOF

  cat >"$conf/zoo.cfg" <<EOF
tickTime=500
maxSessionTimeout=60000
maxClientCnxns=0
clientPortAddress=127.0.0.1
clientPort=12181
admin.enableServer=false
dataDir=$run/zookeeper
EOF

  {
    hbase_basics "$run"
    [[ $layout != secure ]] || secure_hbase "$run"
    [[ $layout != cluster ]] || cat <<EOF
hbase.cluster.distributed=true
hbase.rootdir=hdfs://127.0.0.1:22020/hbase
zookeeper.session.timeout=15000
hbase.hregion.memstore.mslab.enabled=false
hbase.lease.recovery.first.pause=1500
hbase.lease.recovery.pause=200
hbase.master.wait.on.regionservers.timeout=1000
hbase.client.pause=20
EOF
  } | hadoop_xml >"$conf/hbase-site.xml"

  [[ $layout != single ]] || return 0
  {
    echo fs.defaultFS=hdfs://127.0.0.1:22020
    echo "hadoop.tmp.dir=$run/hdfs"
    [[ $layout != secure ]] || secure_hadoop
  } | hadoop_xml >"$conf/core-site.xml"
  {
    cat <<EOF
dfs.replication=1
dfs.heartbeat.interval=1
dfs.namenode.http-address=127.0.0.1:22021
dfs.datanode.address=127.0.0.1:22022
dfs.datanode.ipc.address=127.0.0.1:22023
dfs.datanode.http.address=127.0.0.1:22024
dfs.datanode.http.internal-proxy.port=22025
dfs.datanode.hostname=localhost
EOF
    [[ $layout != secure ]] || secure_hdfs "$run"
  } | hadoop_xml >"$conf/hdfs-site.xml"

  [[ $layout == secure ]] || return 0
  secure_kafka "$run" >>"$conf/kafka.properties"
  mkdir "$conf/tls" "$run/keys"
  { hbase_basics "$run" && tls_hbase "$run"; } | hadoop_xml >"$conf/tls/hbase-site.xml"
  hadoop_xml </dev/null >"$conf/tls/core-site.xml"
  { write_realm "$run" && write_certificates "$run"; } &>"$run/keys.log" ||
    die "could not make the keys. See .stack/run/keys.log."
}
