# shellcheck shell=bash
# Sourced by scripts/stack: the secure layout's keys and settings. They add to those of settings.sh.

# write_realm DIR creates the KDC's database, and a keytab for each principal in DIR/keys.
write_realm() {
  local run=$1 principal
  cat >"$run/conf/krb5.conf" <<EOF
[libdefaults]
default_realm = SINK.TEST
dns_lookup_kdc = false
dns_canonicalize_hostname = false
qualify_shortname = ""
udp_preference_limit = 1
[realms]
SINK.TEST = {
  kdc = 127.0.0.1:22010
}
EOF
  cat >"$run/conf/kdc.conf" <<EOF
[realms]
SINK.TEST = {
  kdc_listen = 127.0.0.1:22010
  kdc_tcp_listen = 127.0.0.1:22010
  database_name = $run/keys/realm
  key_stash_file = $run/keys/stash
}
[logging]
kdc = STDERR
EOF
  kdb5_util -r SINK.TEST create -s -P scratch || return
  {
    for principal in {hbase,hdfs,kafka}/localhost sink writer retired; do
      echo "addprinc -randkey +requires_preauth $principal"
      echo "ktadd -k $run/keys/${principal%/*}.keytab $principal"
    done
    echo "delprinc -force retired"
    # Tickets that a test can outlive.
    echo 'addprinc -randkey +requires_preauth -maxlife "8 seconds" brief'
    echo "ktadd -k $run/keys/brief.keytab brief"
    # Each export makes a new key, which leaves the one before out of date.
    echo "ktadd -k $run/keys/outdated.keytab sink"
    echo "ktadd -k $run/keys/sink.keytab sink"
  } | kadmin.local -r SINK.TEST
}

# write_certificates DIR. The servers' certificate names localhost but not 127.0.0.1. Nobody trusts the stranger.
write_certificates() (
  cd "$1/keys" || exit
  new() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 \
      -subj "/CN=$1" -keyout "$1.key" -out "$1.crt" "${@:2}"
  }
  leaf() { new "$1" -CA "$2.crt" -CAkey "$2.key" -addext basicConstraints=CA:FALSE -addext "subjectAltName=$3"; }
  new ca
  new other-ca
  leaf server ca DNS:localhost
  leaf sink ca IP:127.0.0.1
  leaf stranger other-ca IP:127.0.0.1
  openssl pkey -in sink.key -aes256 -passout pass:key-passphrase -out locked.key
  cat server.key server.crt >server.pem
  cp ca.crt ca.pem
)

# secure_kafka DIR. The plain listener stays, for the tests' own clients. Only `writer` is subject to the ACLs.
secure_kafka() {
  local keys=$1/keys security=org.apache.kafka.common.security listener
  cat <<EOF
listeners=PLAINTEXT://127.0.0.1:19092,CONTROLLER://127.0.0.1:19093,TLS://127.0.0.1:19094,MUTUAL://127.0.0.1:19095,SASL://127.0.0.1:19096,CLEAR://127.0.0.1:19097
advertised.listeners=PLAINTEXT://127.0.0.1:19092,TLS://localhost:19094,MUTUAL://localhost:19095,SASL://localhost:19096,CLEAR://localhost:19097
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_SSL,CLEAR:SASL_PLAINTEXT
inter.broker.listener.name=PLAINTEXT
ssl.keystore.type=PEM
ssl.keystore.location=$keys/server.pem
ssl.truststore.type=PEM
ssl.truststore.location=$keys/ca.pem
listener.name.mutual.ssl.client.auth=required
sasl.kerberos.service.name=kafka
listener.name.sasl.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,GSSAPI
listener.name.clear.sasl.enabled.mechanisms=GSSAPI
listener.name.sasl.plain.sasl.jaas.config=$security.plain.PlainLoginModule required user_sink="sink-password" user_writer="writer-password";
listener.name.sasl.scram-sha-256.sasl.jaas.config=$security.scram.ScramLoginModule required;
listener.name.sasl.scram-sha-512.sasl.jaas.config=$security.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:CN=sink;User:sink;User:brief
EOF
  for listener in sasl clear; do
    echo "listener.name.$listener.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required" \
      "useKeyTab=true storeKey=true keyTab=\"$keys/kafka.keytab\" principal=\"kafka/localhost@SINK.TEST\";"
  done
}

offer_tls() {
  cat <<EOF
hbase.server.netty.tls.enabled=true
hbase.rpc.tls.keystore.location=$1/keys/server.pem
hbase.rpc.tls.truststore.location=$1/keys/ca.pem
EOF
}

# secure_hbase DIR: Kerberos at every level of protection, with ACLs. TLS is offered on the same ports.
secure_hbase() {
  local role access=org.apache.hadoop.hbase.security.access.AccessController
  offer_tls "$1"
  for role in master regionserver thrift; do
    echo "hbase.$role.kerberos.principal=hbase/localhost@SINK.TEST"
    echo "hbase.$role.keytab.file=$1/keys/hbase.keytab"
  done
  cat <<EOF
hbase.rootdir=hdfs://127.0.0.1:22020/hbase
hbase.client.keytab.principal=hbase/localhost@SINK.TEST
hbase.client.keytab.file=$1/keys/hbase.keytab
hbase.security.authentication=kerberos
hbase.rpc.protection=authentication,integrity,privacy
hbase.security.authorization=true
hbase.coprocessor.master.classes=$access
hbase.coprocessor.region.classes=$access,org.apache.hadoop.hbase.security.token.TokenProvider
hbase.coprocessor.regionserver.classes=$access
EOF
}

# tls_hbase DIR: a second HBase, which insists on TLS and knows no Kerberos.
tls_hbase() {
  offer_tls "$1"
  cat <<EOF
hbase.tmp.dir=$1/tls-hbase
hbase.zookeeper.property.clientPort=12182
hbase.master.port=16200
hbase.regionserver.port=16220
hbase.server.netty.tls.supportplaintext=false
hbase.client.netty.tls.enabled=true
hbase.rpc.tls.enabledProtocols=TLSv1.2,TLSv1.3
EOF
}

secure_hadoop() {
  cat <<EOF
hadoop.security.authentication=kerberos
hadoop.security.authorization=true
EOF
}

# secure_hdfs DIR
secure_hdfs() {
  local role
  for role in namenode datanode; do
    echo "dfs.$role.kerberos.principal=hdfs/localhost@SINK.TEST"
    echo "dfs.$role.keytab.file=$1/keys/hdfs.keytab"
  done
  cat <<EOF
dfs.block.access.token.enable=true
dfs.data.transfer.protection=authentication
ignore.secure.ports.for.testing=true
EOF
}
