use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::Context;
use clap::Args;

use super::ConfigFile;
use super::output::{print_json, print_line};
use crate::telemetry::status;

const TIMEOUT: Duration = Duration::from_secs(5);

/// Show the lag and state of each partition that the daemon on this machine owns
#[derive(Args)]
pub(super) struct Status {
    #[command(flatten)]
    file: ConfigFile,
    /// Only this topic
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Print what /status answers
    #[arg(long)]
    json: bool,
}

impl Status {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        let address = self.file.load()?.listen;
        let mut status =
            ask(address).with_context(|| format!("no daemon answers on {address}. Is the service running?"))?;
        status.partitions.retain(|partition| self.topic.as_ref().is_none_or(|only| *only == partition.topic));
        status.windows.retain(|window| self.topic.as_ref().is_none_or(|only| *only == window.topic));
        if self.json {
            return Ok(print_json(&status)?);
        }

        let width = status.partitions.iter().map(|partition| partition.topic.len()).fold("TOPIC".len(), usize::max);
        let row = |[topic, partition, state, offset, lag, age, rate]: [&str; 7]| {
            print_line(format_args!(
                "{topic:<width$}  {partition:>9}  {state:<8}  {offset:>12}  {lag:>10}  {age:>9}  {rate:>9}"
            ))
        };
        row(["TOPIC", "PARTITION", "STATE", "OFFSET", "LAG", "LAG (S)", "RECORDS/S"])?;
        for found in &status.partitions {
            let lag = found.lag_records.map_or("?".into(), |lag| lag.to_string());
            let (age, rate) = (format!("{:.1}", found.lag_seconds), format!("{:.0}", found.records_per_second));
            row([
                &found.topic,
                &found.partition.to_string(),
                found.state.label(),
                &found.offset.to_string(),
                &lag,
                &age,
                &rate,
            ])?;
        }
        for window in status.windows.iter().filter(|window| window.reason.is_none()) {
            print_line(format_args!("\n{}", describe(window)))?;
        }
        Ok(status
            .complaints()
            .chain(status.reload_problem.clone())
            .try_for_each(|complaint| print_line(format_args!("\n{complaint}")))?)
    }
}

fn describe(window: &status::WindowStatus) -> String {
    let status::WindowStatus { topic, table, open_windows, lag_records, .. } = window;
    let watermark = window.watermark.and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok());
    let state = match watermark {
        _ if !window.leads => "another daemon computes them".into(),
        Some(time) => format!("{open_windows} open, lag {lag_records}, watermark {}", time.strftime("%F %T")),
        None => format!(
            "{open_windows} open, lag {lag_records}, and no watermark until each partition has a record or is idle"
        ),
    };
    format!("the windows of topic {topic} for table {table}: {state}")
}

fn ask(address: SocketAddr) -> anyhow::Result<status::Status> {
    let mut stream = TcpStream::connect_timeout(&address, TIMEOUT)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(b"GET /status HTTP/1.0\r\n\r\n")?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    Ok(serde_json::from_str(reply.split_once("\r\n\r\n").context("not an HTTP reply")?.1)?)
}
