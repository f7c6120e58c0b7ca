//! Where the secure stack keeps its keys, and the lines of `[hbase]` that use them.

pub const SERVERS: &str = "servers = 'localhost:16100'";

/// Below the stack's folder.
pub fn stack_file(path: &str) -> String {
    let path = format!("{}/.stack/run/{path}", env!("CARGO_MANIFEST_DIR"));
    assert!(std::fs::exists(&path).unwrap(), "no {path}. The stack must be running: scripts/stack up secure");
    path
}

pub fn key(name: &str) -> String {
    stack_file(&format!("keys/{name}"))
}

pub fn krb5_config() -> String {
    stack_file("conf/krb5.conf")
}

/// `more` starts with a comma.
pub fn kerberos(user: &str, more: &str) -> String {
    format!("\nkerberos = {{ principal = '{user}@SINK.TEST', keytab = '{}'{more} }}", key(&format!("{user}.keytab")))
}

pub fn tls(authority: &str, client: &str) -> String {
    let [ca, cert, key] =
        [(authority, "crt"), (client, "crt"), (client, "key")].map(|(name, kind)| key(&format!("{name}.{kind}")));
    format!("\ntls = {{ ca = '{ca}', cert = '{cert}', key = '{key}' }}")
}
