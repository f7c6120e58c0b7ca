//! The folder where HBase picks the files up: on HDFS, or on a file system that both share.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};

use hdfs_native::file::FileWriter;
use hdfs_native::{Client, ClientBuilder, HdfsError, Token, WriteOptions};
use md5::{Digest, Md5};
use tokio::task::block_in_place;

use crate::config::HBaseConfig;
use crate::kerberos::{self, Login};
use crate::trouble::{Cause, Result, Trouble};

pub(super) struct Staging {
    /// `None` for the local file system.
    hdfs: Option<Client>,
    /// The URL up to the path.
    file_system: String,
    root: String,
    has_kerberos: bool,
}

pub(super) struct StagedFile {
    url: String,
    writer: Writer,
}

enum Writer {
    Local(fs::File),
    Hdfs(Box<FileWriter>),
}

/// Splits a URL into its file system and its path.
fn split(url: &str) -> (&str, &str) {
    let authority = url.find("://").map_or(0, |at| at + 3);
    url.split_at(url[authority..].find('/').map_or(url.len(), |at| authority + at))
}

/// `/tmp` on the file system of HBase's own staging folder, which clients may not write to.
pub(super) fn default_url(hbase_staging: &str) -> String {
    format!("{}/tmp", split(hbase_staging).0)
}

fn refused(error: impl std::fmt::Display) -> Trouble {
    let reason = error.to_string();
    let reason = reason.lines().next().unwrap_or_default();
    Trouble::new(
        Cause::WriteRefused,
        format!("cannot stage files: {reason:?}. Pass --staging with a folder that this user may write to"),
    )
}

impl From<HdfsError> for Trouble {
    fn from(error: HdfsError) -> Trouble {
        match error {
            HdfsError::PermissionDenied(_)
            | HdfsError::InvalidArgument(_)
            | HdfsError::InvalidPath(_)
            | HdfsError::UrlParseError(_) => refused(error),
            HdfsError::GSSAPIError(_, _, text) => kerberos::explain(&text)
                .unwrap_or_else(|| {
                    Trouble::new(Cause::LoginFailed, format!("{text:?}. Check the files in HADOOP_CONF_DIR"))
                })
                .about("Kerberos login to HDFS"),
            HdfsError::SASLError(_) | HdfsError::NoSASLMechanism => Trouble::new(
                Cause::LoginFailed,
                format!(
                    "HDFS: {:?}. Set HADOOP_CONF_DIR to the folder of its core-site.xml and hdfs-site.xml",
                    error.to_string()
                ),
            ),
            error => {
                // A data node that expects SASL just hangs up.
                let hint = match std::env::var_os("HADOOP_CONF_DIR") {
                    None => ". A name service or a secured cluster needs HADOOP_CONF_DIR",
                    Some(_) => "",
                };
                let reason = error.to_string();
                Trouble::new(
                    Cause::HBaseUnreachable,
                    format!("HDFS: {}{hint}", reason.lines().next().unwrap_or_default()),
                )
            }
        }
    }
}

/// HDFS knows the sink as HBase does.
fn client(config: &HBaseConfig) -> ClientBuilder {
    let Some(Login { principal, keytab, ticket_cache }) = config.kerberos.as_ref().map(|kerberos| &kerberos.login)
    else {
        return ClientBuilder::new().with_user(&config.user);
    };
    let client = ClientBuilder::new()
        .with_config([("hadoop.security.authentication", "kerberos")])
        .with_kerberos_principal(principal);
    match (keytab, ticket_cache.clone().or_else(kerberos::usual_cache)) {
        (Some(keytab), _) => client.with_kerberos_keytab(keytab.to_string_lossy()),
        (None, Some(cache)) => client.with_kerberos_cache(cache),
        (None, None) => client,
    }
}

impl Staging {
    /// The folder's name comes from the group, so that what a killed run left is found and removed here.
    pub(super) async fn open(url: &str, group: &str, config: &HBaseConfig) -> Result<Staging> {
        let (file_system, path) = split(url);
        let hdfs = match file_system {
            "" | "file:" | "file://" => None,
            _ if url.starts_with("hdfs://") || url.starts_with("viewfs://") => {
                Some(client(config).with_url(file_system).build_async().await?)
            }
            _ => return Err(refused(format_args!("{file_system} is neither HDFS nor a local folder"))),
        };
        let file_system = if hdfs.is_some() { file_system } else { "file://" }.to_owned();
        let root = format!("{}/hbase-sink-{}", path.trim_end_matches('/'), hex::encode(&Md5::digest(group)[..8]));
        let staging = Staging { hdfs, file_system, root, has_kerberos: config.kerberos.is_some() };
        staging.remove_all().await?;
        Ok(staging)
    }

    pub(super) async fn new_folder(&self) -> Result<String> {
        let folder = format!("{}/{:032x}", self.root, fastrand::u128(..));
        match &self.hdfs {
            // HBase takes the files as this user.
            Some(hdfs) => hdfs.mkdirs(&folder, 0o700, true).await?,
            // HBase reads them as its own user. Others cannot list the folders to learn their names.
            None => fs::DirBuilder::new().recursive(true).mode(0o711).create(&folder).map_err(refused)?,
        }
        Ok(folder)
    }

    pub(super) async fn create(&self, folder: &str, number: usize) -> Result<StagedFile> {
        // HBase moves all files of a load into one folder, by their own names.
        let path = format!("{folder}/{:024x}{number:08x}", fastrand::u128(..1 << 96));
        let writer = match &self.hdfs {
            Some(hdfs) => Writer::Hdfs(Box::new(hdfs.create(&path, WriteOptions::default()).await?)),
            None => {
                let file = fs::File::create_new(&path).map_err(refused)?;
                // HBase insists on being allowed to write to a file that it takes.
                file.set_permissions(fs::Permissions::from_mode(0o666)).map_err(refused)?;
                Writer::Local(file)
            }
        };
        Ok(StagedFile { url: format!("{}{path}", self.file_system), writer })
    }

    /// Under Kerberos, a region server needs a token to take files as this user. It holds only during `work`.
    pub(super) async fn lend<T>(&self, work: impl AsyncFnOnce(Option<&Token>) -> Result<T>) -> Result<T> {
        let Some(hdfs) = self.hdfs.as_ref().filter(|_| self.has_kerberos) else { return work(None).await };
        // With no renewer, nobody can prolong a token that is left behind.
        let tokens = hdfs.get_delegation_tokens("").await?;
        let outcome = work(tokens.first()).await;
        for token in &tokens {
            let _ = hdfs.cancel_delegation_token(token).await;
        }
        outcome
    }

    pub(super) async fn remove(&self, folder: &str) -> Result<()> {
        match &self.hdfs {
            Some(hdfs) => Ok(hdfs.delete(folder, true).await.map(drop)?),
            None => match block_in_place(|| fs::remove_dir_all(folder)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(refused(error)),
                _ => Ok(()),
            },
        }
    }

    pub(super) async fn remove_all(&self) -> Result<()> {
        self.remove(&self.root).await
    }
}

impl StagedFile {
    pub(super) async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        match &mut self.writer {
            Writer::Local(file) => block_in_place(|| file.write_all(&bytes)).map_err(refused),
            Writer::Hdfs(file) => Ok(file.write_bytes(bytes.into()).await.map(drop)?),
        }
    }

    /// Returns the file's URL.
    pub(super) async fn close(self) -> Result<String> {
        if let Writer::Hdfs(mut file) = self.writer {
            file.close().await?;
        }
        Ok(self.url)
    }
}
