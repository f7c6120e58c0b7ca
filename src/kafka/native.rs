//! The calls of librdkafka that the `rdkafka` crate lacks or hides.
//!
//! The crate's own `poll` names no partition in an error, never reports an asynchronous commit,
//! and panics on a header name that is not UTF-8. It has no call for a topic's id.

use std::ffi::{CStr, CString, c_char};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::types::RDKafkaAdminOp;
use rdkafka::{ClientContext, TopicPartitionList};

use super::PartitionId;
use crate::changelog::Record;
use crate::partition::Header;

/// # Safety
/// `start` is null, or points to `length` items that live for `'a`.
unsafe fn slice<'a, T>(start: *const T, length: usize) -> Option<&'a [T]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, length) })
}

/// # Safety
/// `start` is null, or points to a C string.
unsafe fn text(start: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if start.is_null() { String::new() } else { unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned() }
}

/// # Safety
/// The partition is alive.
unsafe fn partition_id(partition: &c::rd_kafka_topic_partition_t) -> PartitionId {
    // SAFETY: a partition owns its topic's name.
    PartitionId { topic: unsafe { text(partition.topic) }.into(), number: partition.partition }
}

/// A queue of events. It keeps its client alive.
pub(super) struct Queue<C: ConsumerContext> {
    queue: NonNull<c::rd_kafka_queue_t>,
    client: Arc<BaseConsumer<C>>,
}

/// An event, which cannot outlive its queue.
struct Event<'q>(NonNull<c::rd_kafka_event_t>, std::marker::PhantomData<&'q ()>);

pub struct Message<'q> {
    message: &'q c::rd_kafka_message_t,
    _owner: Event<'q>,
}

pub(super) enum Polled<'q> {
    Message(Message<'q>),
    /// The code says whether the partitions are assigned or revoked.
    Rebalance(Code, Vec<PartitionId>),
    Commit(Code, Vec<(PartitionId, Code)>),
    Error {
        code: Code,
        fatal: bool,
        reason: String,
        partition: Option<PartitionId>,
    },
    Log {
        level: i32,
        text: String,
    },
    Other,
}

pub(super) struct Described {
    pub(super) name: String,
    pub(super) code: Code,
    pub(super) id: Option<String>,
    pub(super) partitions: usize,
}

impl<C: ConsumerContext> Queue<C> {
    /// The queue that delivers a group member's records and events.
    pub(super) fn of_consumer(client: Arc<BaseConsumer<C>>) -> Self {
        // SAFETY: the client is alive, and the reference that this takes is released on drop.
        let queue = unsafe { c::rd_kafka_queue_get_consumer(client.client().native_ptr()) };
        Queue { queue: NonNull::new(queue).expect("the consumer has a group"), client }
    }

    fn wait(&self, timeout: Duration) -> Option<Event<'_>> {
        // SAFETY: the queue is alive, and the event is ours to destroy.
        let event = unsafe { c::rd_kafka_queue_poll(self.queue.as_ptr(), timeout.as_millis() as i32) };
        NonNull::new(event).map(|event| Event(event, std::marker::PhantomData))
    }

    /// Never blocks. `None` means that the queue is empty.
    #[inline]
    pub(super) fn poll(&self) -> Option<Polled<'_>> {
        let event = self.wait(Duration::ZERO)?;
        let raw = event.0.as_ptr();
        // SAFETY: each accessor fits the event's type. What they return lives as long as the event,
        // and is either copied or kept with it. The one exception, the error's partition, is destroyed.
        Some(unsafe {
            match c::rd_kafka_event_type(raw) {
                c::RD_KAFKA_EVENT_FETCH => match c::rd_kafka_event_message_next(raw).as_ref() {
                    Some(message) => Polled::Message(Message { message, _owner: event }),
                    None => Polled::Other,
                },
                c::RD_KAFKA_EVENT_REBALANCE => {
                    Polled::Rebalance(event.code(), event.partitions().into_iter().map(|pair| pair.0).collect())
                }
                c::RD_KAFKA_EVENT_OFFSET_COMMIT => Polled::Commit(event.code(), event.partitions()),
                c::RD_KAFKA_EVENT_ERROR => {
                    let partition = NonNull::new(c::rd_kafka_event_topic_partition(raw)).map(|partition| {
                        let id = partition_id(partition.as_ref());
                        c::rd_kafka_topic_partition_destroy(partition.as_ptr());
                        id
                    });
                    let reason = text(c::rd_kafka_event_error_string(raw));
                    Polled::Error {
                        code: event.code(),
                        fatal: c::rd_kafka_event_error_is_fatal(raw) != 0,
                        reason,
                        partition,
                    }
                }
                c::RD_KAFKA_EVENT_LOG => {
                    let (mut facility, mut line, mut level) = (ptr::null(), ptr::null(), 0);
                    c::rd_kafka_event_log(raw, &mut facility, &mut line, &mut level);
                    Polled::Log { level, text: text(line) }
                }
                _ => Polled::Other,
            }
        })
    }

    /// Starts a commit whose result arrives on this queue.
    pub(super) fn commit(&self, offsets: &TopicPartitionList) -> Code {
        let client = self.client.client().native_ptr();
        // SAFETY: all three are alive, and the list is copied before the call returns.
        unsafe { c::rd_kafka_commit_queue(client, offsets.ptr(), self.queue.as_ptr(), None, ptr::null_mut()) }.into()
    }
}

impl<C: ConsumerContext> Drop for Queue<C> {
    fn drop(&mut self) {
        // SAFETY: this reference to the queue is ours, and the client is still alive.
        unsafe { c::rd_kafka_queue_destroy(self.queue.as_ptr()) }
    }
}

impl Event<'_> {
    fn code(&self) -> Code {
        // SAFETY: valid for any live event.
        unsafe { c::rd_kafka_event_error(self.0.as_ptr()) }.into()
    }

    fn partitions(&self) -> Vec<(PartitionId, Code)> {
        // SAFETY: the list is null or belongs to the event, and holds `cnt` elements.
        unsafe {
            let list = c::rd_kafka_event_topic_partition_list(self.0.as_ptr()).as_ref();
            let elements = list.and_then(|list| slice(list.elems, list.cnt as usize)).unwrap_or_default();
            elements.iter().map(|element| (partition_id(element), element.err.into())).collect()
        }
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and nothing that was borrowed from it is left.
        unsafe { c::rd_kafka_event_destroy(self.0.as_ptr()) }
    }
}

impl Message<'_> {
    #[inline]
    pub fn topic(&self) -> &[u8] {
        // SAFETY: a fetched message holds a reference to its topic.
        unsafe { CStr::from_ptr(c::rd_kafka_topic_name(self.message.rkt)) }.to_bytes()
    }

    #[inline]
    pub fn record(&self) -> Record<'_> {
        let message = self.message;
        // SAFETY: key and value belong to the event, which `self` holds.
        unsafe {
            Record {
                partition: message.partition,
                offset: message.offset,
                timestamp: Some(c::rd_kafka_message_timestamp(message, ptr::null_mut())).filter(|&millis| millis >= 0),
                key: slice(message.key.cast(), message.key_len),
                value: slice(message.payload.cast(), message.len),
            }
        }
    }

    pub fn headers(&self) -> Vec<Header> {
        let (mut list, mut all) = (ptr::null_mut(), Vec::new());
        let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
        // SAFETY: the list and its items belong to the message, and are read only after a call that succeeded.
        unsafe {
            if Code::from(c::rd_kafka_message_headers(self.message, &mut list)) == Code::NoError {
                while Code::from(c::rd_kafka_header_get_all(list, all.len(), &mut name, &mut value, &mut length))
                    == Code::NoError
                {
                    all.push((text(name), slice(value.cast::<u8>(), length).map(Vec::from)));
                }
            }
        }
        all
    }
}

/// For the client's next connections.
pub(super) fn set_credentials(client: &Client<impl ClientContext>, user: &str, password: &str) {
    if let (Ok(user), Ok(password)) = (CString::new(user), CString::new(password)) {
        // SAFETY: the client is alive and copies both. Only a null argument would give an error to destroy.
        unsafe { c::rd_kafka_sasl_set_credentials(client.native_ptr(), user.as_ptr(), password.as_ptr()) };
    }
}

pub(super) fn describe_topics<C: ConsumerContext>(
    client: &Arc<BaseConsumer<C>>,
    topics: &[&str],
    timeout: Duration,
) -> Result<Vec<Described>, Code> {
    let names: Vec<_> = topics.iter().filter_map(|&topic| CString::new(topic).ok()).collect();
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let native = client.client().native_ptr();
    // SAFETY: the request copies the names and options, so they are destroyed at once.
    // The descriptions belong to the event, and are copied before it drops.
    unsafe {
        let queue =
            Queue { queue: NonNull::new(c::rd_kafka_queue_new(native)).ok_or(Code::Fail)?, client: Arc::clone(client) };
        let collection = c::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        let options = c::rd_kafka_AdminOptions_new(native, RDKafkaAdminOp::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        c::rd_kafka_AdminOptions_set_request_timeout(options, timeout.as_millis() as i32, ptr::null_mut(), 0);
        c::rd_kafka_DescribeTopics(native, collection, options, queue.queue.as_ptr());
        c::rd_kafka_AdminOptions_destroy(options);
        c::rd_kafka_TopicCollection_destroy(collection);

        let event = queue.wait(timeout * 2).ok_or(Code::OperationTimedOut)?;
        let result = c::rd_kafka_event_DescribeTopics_result(event.0.as_ptr());
        if event.code() != Code::NoError || result.is_null() {
            return Err(event.code());
        }
        let mut count = 0;
        let descriptions = c::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        let describe = |&topic: &*const c::rd_kafka_TopicDescription_t| {
            let (id, mut partitions) = (c::rd_kafka_TopicDescription_topic_id(topic), 0);
            c::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
            let halves = (c::rd_kafka_Uuid_most_significant_bits(id), c::rd_kafka_Uuid_least_significant_bits(id));
            Described {
                name: text(c::rd_kafka_TopicDescription_name(topic)),
                code: c::rd_kafka_error_code(c::rd_kafka_TopicDescription_error(topic)).into(),
                id: (halves != (0, 0)).then(|| format!("{:016x}{:016x}", halves.0, halves.1)),
                partitions,
            }
        };
        Ok(slice(descriptions, count).unwrap_or_default().iter().map(describe).collect())
    }
}
