//! Real Flink, in one JVM that stays warm from job to job.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

pub struct Answer {
    pub types: Vec<String>,
    /// Each value as Java prints it.
    pub rows: Vec<Vec<Option<Vec<u8>>>>,
}

pub struct Flink {
    pub child: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Flink {
    pub fn start() -> Flink {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/stack"));
        command.args(["java", "flink", "-XX:+UseParallelGC", "-Xmx4g", "FlinkJobs"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Flink { replies: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    /// Returns once Flink has accepted the job.
    pub fn submit(&mut self, statements: &[String]) {
        let line =
            statements.iter().map(|statement| statement.replace(['\n', '\t'], " ")).collect::<Vec<_>>().join("\t");
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        assert_eq!(self.replies.next().unwrap().unwrap(), "STARTED", "{statements:#?}");
    }

    /// Runs a SELECT from `t`, which has these rows of JSON. An error is Flink's own.
    pub fn query(&mut self, zone: &str, row_type: &str, select: &str, rows: &[String]) -> Result<Answer, String> {
        writeln!(self.child.stdin.as_mut().unwrap(), "QUERY\t{zone}\t{row_type}\t{select}\t{}", rows.join("\t"))
            .unwrap();
        let mut lines = Vec::new();
        for line in self.replies.by_ref().map(Result::unwrap).take_while(|line| line != "DONE") {
            if line.starts_with("FAILED ") {
                return Err(line);
            }
            lines.push(line);
        }
        let value = |field| (field != "NULL.").then(|| BASE64_STANDARD.decode(field).unwrap());
        Ok(Answer {
            types: lines[0].split('\t').map(str::to_owned).collect(),
            rows: lines[1..].iter().map(|line| line.split('\t').map(value).collect()).collect(),
        })
    }

    /// Returns the job's seconds and CPU seconds.
    pub fn run(&mut self, statements: &[String]) -> (f64, f64) {
        self.submit(statements);
        let reply = self.replies.next().unwrap().unwrap();
        let ["DONE", seconds, cpu] = reply.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{reply}\n{statements:#?}")
        };
        (seconds.parse().unwrap(), cpu.parse().unwrap())
    }
}

impl Drop for Flink {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
