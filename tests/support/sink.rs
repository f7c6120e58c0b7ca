//! The real binary, as a child process.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Output};
use std::sync::Arc;

use hbase_sink::telemetry::status::{State, Status};
use tempfile::TempDir;

use super::kafka::BROKER;
use super::{eventually, unique, wait_until};

/// A configuration on disk, with a consumer group of its own.
#[derive(Clone)]
pub struct Setup {
    pub group: String,
    pub folder: Arc<TempDir>,
    pub variables: Vec<(String, String)>,
}

impl Setup {
    /// `transport` is the body of `[hbase]`, and `rest` all that follows.
    pub fn new(transport: &str, rest: &str) -> Setup {
        let setup = Setup { group: unique("group"), folder: Arc::new(TempDir::new().unwrap()), variables: Vec::new() };
        setup.write(transport, rest);
        setup
    }

    pub fn write(&self, transport: &str, rest: &str) {
        let kafka = format!("[kafka]\nbrokers = \"{BROKER}\"\ngroup = \"{}\"", self.group);
        std::fs::write(
            self.path(),
            format!("{kafka}\n[metrics]\nlisten = \"127.0.0.1:0\"\n[hbase]\n{transport}\n{rest}\n"),
        )
        .unwrap();
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Setup {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("hbase-sink.toml")
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hbase-sink"));
        command.args(arguments).arg("-c").arg(self.path()).envs(self.variables.iter().cloned());
        command
    }

    pub fn output(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Returns the exit status, and all that the command printed.
    pub fn said(&self, arguments: &[&str]) -> (i32, String) {
        let output = self.output(arguments);
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    /// Runs a command that must end with this status and print these texts. Returns all that it printed.
    #[track_caller]
    pub fn expect(&self, command: &str, status: i32, texts: &[&str]) -> String {
        let (found, said) = self.said(&command.split(' ').collect::<Vec<_>>());
        assert!(found == status && texts.iter().all(|text| said.contains(text)), "{command}: status {found}\n{said}");
        said
    }

    pub fn spawn(&self, arguments: &[&str]) -> Sink {
        let log = self.folder.path().join(unique("log"));
        Sink {
            child: self.command(arguments).stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap(),
            log,
            _folder: Arc::clone(&self.folder),
        }
    }

    pub fn start(&self) -> Sink {
        self.spawn(&["run"])
    }

    /// Returns the exit status and the log.
    pub fn try_run_to_end(&self) -> (i32, String) {
        let mut sink = self.spawn(&["run", "--until-end"]);
        (sink.wait(), sink.log())
    }

    pub fn run_to_end(&self) -> String {
        let (status, log) = self.try_run_to_end();
        assert_eq!(status, 0, "{log}");
        log
    }
}

/// An entry for one topic and table. `rest` must at least say which cells it owns.
pub fn entry(topic: &str, table: &str, rest: &str) -> String {
    let format =
        if rest.split("[[topic]]").next().unwrap().contains("format =") { "" } else { "format = \"debezium\"\n" };
    format!("[[topic]]\nname = \"{topic}\"\ntable = \"{table}\"\n{format}{rest}\n")
}

pub struct Sink {
    pub child: Child,
    log: PathBuf,
    _folder: Arc<TempDir>,
}

impl Sink {
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn wait_for_log(&self, text: &str) {
        wait_until(&format!("{text:?} in the log"), || self.log().contains(text));
    }

    /// Returns once the daemon has taken the file up, or refused it.
    pub fn reload(&self) {
        let reloads = || {
            ["reloaded the configuration", "the old one stays in force"].map(|text| self.log().matches(text).count())
        };
        let before = reloads();
        self.signal("HUP");
        wait_until("the reload", || reloads() != before);
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("kill").args(["-s", name, &self.child.id().to_string()]).status().unwrap().success());
    }

    pub fn wait(&mut self) -> i32 {
        let status = eventually("the sink to exit", || self.child.try_wait().unwrap());
        status.code().unwrap_or_else(|| panic!("the sink ended with {status}"))
    }

    pub fn stop(&mut self) {
        self.signal("TERM");
        assert_eq!(self.wait(), 0, "{}", self.log());
    }

    pub fn address(&self) -> String {
        eventually("the endpoint's address", || {
            Some(self.log().split_once("http://")?.1.split_once("/metrics")?.0.to_owned())
        })
    }

    /// Returns the status code and the body.
    pub fn request(&self, method: &str, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        write!(stream, "{method} {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.request("GET", path)
    }

    pub fn status(&self) -> Status {
        serde_json::from_str(&self.get("/status").1).unwrap()
    }

    /// Waits until it owns this many partitions and nothing is wrong.
    pub fn wait_until_ready(&self, partitions: usize) {
        wait_until("readiness", || self.status().partitions.len() == partitions && self.get("/readyz").0 == 200);
    }

    /// Returns the reason.
    pub fn wait_for_state(&self, state: State) -> String {
        eventually(&format!("a partition that is {state:?}"), || {
            self.status().partitions.into_iter().find(|found| found.state == state)?.reason
        })
    }

    /// The sum of the metric's series whose labels contain `labels`.
    pub fn metric(&self, name: &str, labels: &str) -> f64 {
        let text = self.get("/metrics").1;
        let series = text.lines().filter(|line| line.split(['{', ' ']).next() == Some(name) && line.contains(labels));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    pub fn peak_memory_mib(&self) -> usize {
        super::process::peak_memory_mib(self.child.id()).unwrap()
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The log of process {}:\n{}", self.child.id(), self.log());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
