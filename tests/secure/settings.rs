//! The keys for security, as the configuration is read.

use hbase_sink::config::Config;

fn parse(hbase: &str) -> Result<Config, String> {
    let entry = crate::support::sink::entry("t", "t", "family = 'd'");
    Config::parse(&format!("[kafka]\nbrokers = 'a'\n[hbase]\n{hbase}\n{entry}")).map_err(|error| error.to_string())
}

#[test]
fn settings_that_would_not_protect_are_refused() {
    for (hbase, reason) in [
        ("thrift = 'a'\nkerberos = { principal = 'p' }", "only with native RPC"),
        ("thrift = 'a'\ntls = {}", "only with native RPC"),
        ("servers = 'a'\nthrift_protocol = 'compact'", "only with `thrift`"),
        ("servers = 'a'\nkerberos = {}", "`principal`: is missing"),
        ("servers = 'a'\nkerberos = true", "must be a table"),
        ("servers = 'a'\nkerberos = { principal = 'p', protection = 'private' }", "authentication, integrity, privacy"),
        ("servers = 'a'\nkerberos = { principal = 'p', keytab = 'k', ticket_cache = 'c' }", "no `keytab`"),
        ("servers = 'a'\nuser = 'u'\nkerberos = { principal = 'p' }", "the principal is the user"),
        ("servers = 'a'\ntls = { cert = 'c' }", "its `key`"),
        ("servers = 'a'\ntls = { verify = false }", "unknown key"),
        ("servers = 'a'\ntls = { cert = 'c', key = '-----BEGIN hunter2' }", "not its content"),
        ("servers = 'a'\ntls = { ca = { credential = 'no-such-credential' } }", "LoadCredential="),
        (
            "servers = 'a'\n[kafka.properties]\nsecurity.protocol = 'sasl_ssl'\nsasl.kerberos.keytab = 'k'",
            "needs sasl.kerberos.principal",
        ),
    ] {
        let said = parse(hbase).unwrap_err();
        assert!(said.contains(reason) && !said.contains("hunter2"), "{hbase}\n{said}");
    }
}

#[test]
fn the_defaults_are_the_principals_realm_and_loopback() {
    let config = parse("servers = 'a'\nkerberos = { principal = 'sink/host@EXAMPLE.COM' }").unwrap();
    assert_eq!(config.hbase.kerberos.unwrap().service, "hbase/_HOST@EXAMPLE.COM");
    assert!(config.listen.ip().is_loopback());
}
