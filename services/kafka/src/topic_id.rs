//! A topic's id, which tells it from an earlier topic of the same name. rdkafka does not wrap the
//! call that gives it.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::ptr;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings::*;
use rdkafka::client::Client;

/// `None` if no answer came in time, or the topic is gone. Brokers before 2.8 give zeros.
pub fn of<C: ClientContext>(client: &Client<C>, topic: &str, patience: Duration) -> Option<String> {
    let name = CString::new(topic).ok()?;
    // SAFETY: the client outlives the call, and librdkafka copies the name and the collection. Each
    // object is destroyed once, after its last use; a late answer holds its own reference to the queue.
    unsafe {
        let queue = rd_kafka_queue_new(client.native_ptr());
        let topics = rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1);
        rd_kafka_DescribeTopics(client.native_ptr(), topics, ptr::null(), queue);
        rd_kafka_TopicCollection_destroy(topics);
        let event = rd_kafka_queue_poll(queue, patience.as_millis() as i32);
        let mut id = None;
        if !event.is_null() {
            id = read(event);
            rd_kafka_event_destroy(event);
        }
        rd_kafka_queue_destroy(queue);
        id
    }
}

/// # Safety
///
/// `event` is not null, and has not been destroyed.
unsafe fn read(event: *mut rd_kafka_event_t) -> Option<String> {
    // SAFETY: every pointer is owned by the event, and is checked or counted before it is followed.
    unsafe {
        let result = rd_kafka_event_DescribeTopics_result(event);
        if result.is_null()
            || rd_kafka_event_error(event) != rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR
        {
            return None;
        }
        let mut count = 0;
        let topics = rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count != 1 || !rd_kafka_TopicDescription_error(*topics).is_null() {
            return None;
        }
        let text = rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(*topics));
        (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
    }
}
