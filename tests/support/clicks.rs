//! A stream of clicks, and the windows that it must give. The totals share no code with the sink.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fastrand::Rng;
use hbase_sink::window::late_until;
use rdkafka::Message;
use rdkafka::message::Headers;

use super::hbase::Table;
use super::kafka::Topic;
use super::records::{Input, record};

/// Times count from here, so that every window's start has the same width.
const EPOCH: i64 = 1_600_000_000_000;

/// For a partition and an offset, the time by which the windows had closed without that record.
pub type Late = HashMap<(usize, i64), i64>;

#[derive(Clone, Copy)]
pub struct Click {
    pub user: u32,
    pub time: i64,
    pub page: u8,
    pub cents: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Windows {
    pub size: i64,
    pub slide: i64,
    pub lateness: i64,
}

impl Click {
    pub fn random(random: &mut Rng, users: u32, millis: i64) -> Click {
        Click {
            user: random.u32(..users),
            time: EPOCH + millis,
            page: random.u8(..4),
            cents: (random.u8(..4) > 0).then(|| random.i64(0..10_000)),
        }
    }

    pub fn record(&self) -> Input {
        let Click { user, time, page, cents } = self;
        record(
            "",
            &format!(r#"{{"user":{user},"at":{time},"page":{page},"price":{}}}"#, cents.map_or("null".into(), price)),
        )
    }
}

/// After a crash, a record can be sent again with a later time.
pub fn late_records(topic: &Topic) -> Late {
    let mut late = Late::new();
    for letter in topic.read(0) {
        let header = |name: &str| {
            let found = letter.headers().unwrap().iter().find(|header| header.key.ends_with(name));
            str::from_utf8(found.unwrap().value.unwrap()).unwrap()
        };
        let known = late.entry((header("partition").parse().unwrap(), header("offset").parse().unwrap())).or_default();
        *known = late_until(header("exception.message")).unwrap().max(*known);
    }
    late
}

fn price(cents: i64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

impl Windows {
    /// `more` goes into `[topic.window]`.
    pub fn entry(&self, more: &str) -> String {
        let Windows { size, slide, lateness } = self;
        format!(
            r#"format = "json"
types = {{ user = "INT", at = "BIGINT", page = "INT", price = "DECIMAL(8,2)" }}
row_key = ["user", "CAST(window_end AS BIGINT)"]
[topic.columns]
"d:clicks" = "COUNT(*)"
"d:pages" = "COUNT(DISTINCT page)"
"d:home" = "count(price) FILTER (WHERE page = 0)"
"d:sum" = "SUM(price)"
"d:range" = "MAX(page) - MIN(page)"
"d:mean" = "AVG(page)"
[topic.window]
time = "TO_TIMESTAMP_LTZ(at, 3)"
size = "{size} ms"
slide = "{slide} ms"
lateness = "{lateness} ms"
group_by = "user"
{more}"#
        )
    }

    /// The windows that end by the watermark, from each partition's clicks.
    pub fn table(&self, logs: &[Vec<Click>], late: &Late, watermark: i64) -> Table {
        let clicks = logs.iter().enumerate().flat_map(|(partition, log)| {
            (0..)
                .zip(log)
                .map(move |(offset, &click)| (click, late.get(&(partition, offset)).copied().unwrap_or(i64::MIN)))
        });
        let mut groups = BTreeMap::<_, Vec<Click>>::new();
        for (click, closed) in clicks {
            let starts = (0..)
                .map(|back| (click.time.div_euclid(self.slide) - back) * self.slide)
                .take_while(|start| start + self.size > click.time);
            starts
                .map(|start| start + self.size)
                .filter(|&end| closed < end && end <= watermark)
                .for_each(|end| groups.entry(format!("{}|{end}", click.user)).or_default().push(click));
        }
        let row = |clicks: Vec<Click>| {
            let (pages, count) = (clicks.iter().map(|click| click.page).collect::<BTreeSet<_>>(), clicks.len());
            let cells = [
                ("d:clicks", Some(count.to_string())),
                ("d:pages", Some(pages.len().to_string())),
                (
                    "d:home",
                    Some(clicks.iter().filter(|click| click.page == 0 && click.cents.is_some()).count().to_string()),
                ),
                ("d:sum", clicks.iter().filter_map(|click| click.cents).reduce(|a, b| a + b).map(price)),
                ("d:range", Some((pages.last().unwrap() - pages.first().unwrap()).to_string())),
                (
                    "d:mean",
                    Some((clicks.iter().map(|click| usize::from(click.page)).sum::<usize>() / count).to_string()),
                ),
            ];
            cells.into_iter().filter_map(|(column, value)| Some((column.to_owned(), value?))).collect()
        };
        groups.into_iter().map(|(key, clicks)| (key, row(clicks))).collect()
    }
}
