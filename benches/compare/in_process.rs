//! Decoding, mapping and merging alone, without Kafka or HBase.

use std::time::Instant;

use hbase_sink::changelog::Record;
use hbase_sink::config::Config;
use hbase_sink::mapping::{Mapper, NoDimensions};
use hbase_sink::partition::{Chunk, Partition};

use crate::layouts::Layout;
use crate::traffic::Traffic;

/// As in the daemon, one thread merges in order while the others map.
pub fn measure(name: &str, traffic: &Traffic, layout: Layout) {
    let entry = layout.entry(traffic, "t", "t", "");
    let config = Config::parse(&format!("kafka.brokers = 'k'\nhbase.servers = 'h'\n{entry}")).unwrap();
    let route = config.plans(["t-0"]).remove("t-0").unwrap().unwrap().route;
    let rates = [1, 2].map(|threads| {
        let (mut chunks, mut offset) = (vec![Chunk::default()], 0);
        traffic.generate(|_, key, value| {
            if chunks.last().unwrap().size() > 256 << 10 {
                chunks.push(Chunk::default());
            }
            chunks.last_mut().unwrap().push(&Record { offset, key: Some(key), value, ..Record::default() }, Vec::new());
            offset += 1;
        });
        let mut shares: Vec<Vec<_>> = (0..threads).map(|_| Vec::new()).collect();
        chunks.iter().enumerate().for_each(|(index, chunk)| shares[index % threads].push(chunk));

        let started = Instant::now();
        let mut partition = Partition::new(0, None, &route.on_error, 0);
        std::thread::scope(|scope| {
            let mut results: Vec<Box<dyn Iterator<Item = _>>> = Vec::new();
            for share in shares {
                let (route, mut mapper) = (&route, Mapper::default());
                let mut mapped = share.into_iter().map(move |chunk| chunk.map(route, &mut mapper, &mut NoDimensions));
                if threads == 1 {
                    results.push(Box::new(mapped));
                } else {
                    let (sender, receiver) = std::sync::mpsc::sync_channel(2);
                    scope.spawn(move || mapped.try_for_each(|mapped| sender.send(mapped)).is_ok());
                    results.push(Box::new(receiver.into_iter()));
                }
            }
            (0..threads)
                .cycle()
                .map_while(|turn| results[turn].next())
                .for_each(|mapped| partition.accept(mapped, 0, |_| {}));
        });
        assert_eq!(partition.read_offset(), offset);
        traffic.events as f64 / started.elapsed().as_secs_f64()
    });
    println!("in process, {name}: {:.0} events/s on one core, {:.0} on two", rates[0], rates[1]);
}
