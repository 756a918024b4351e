//! Asking the brokers about a topic. Each call blocks until they answer, or its timeout passes.

use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings::rd_kafka_resp_err_t::*;
use rdkafka::bindings::*;
use rdkafka::client::Client;

/// The id that tells a topic from an earlier one of the same name. `None` if no answer came in
/// time, or the topic is gone. Brokers before 2.8 give zeros.
pub fn topic_id<C: ClientContext>(
    client: &Client<C>,
    topic: &str,
    timeout: Duration,
) -> Option<String> {
    let name = CString::new(topic).ok()?;
    // SAFETY: librdkafka copies the name and the collection, which is destroyed once.
    let answer = Answer::to(client, timeout, |queue| unsafe {
        let topics = rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1);
        rd_kafka_DescribeTopics(client.native_ptr(), topics, ptr::null(), queue);
        rd_kafka_TopicCollection_destroy(topics);
    })?;
    // SAFETY: the answer owns every pointer, and each is checked or counted before it is followed.
    unsafe {
        let result = rd_kafka_event_DescribeTopics_result(answer.0);
        if result.is_null() || answer.error() != RD_KAFKA_RESP_ERR_NO_ERROR {
            return None;
        }
        let mut count = 0;
        let topics = rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count != 1 || !rd_kafka_TopicDescription_error(*topics).is_null() {
            return None;
        }
        text(rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(*topics)))
    }
}

pub enum Setting {
    /// The topic's own value, or else the brokers' default.
    Value(String),
    /// We are not allowed to see it, or these brokers never tell.
    Hidden,
}

/// `None` if no answer came in time, or the topic is gone. rdkafka's `describe_configs` drops the
/// topic's error, so that a refusal would look like a missing topic.
pub fn topic_setting<C: ClientContext>(
    client: &Client<C>,
    topic: &str,
    key: &str,
    timeout: Duration,
) -> Option<Setting> {
    let name = CString::new(topic).ok().filter(|name| !name.is_empty())?;
    // SAFETY: a topic with a name always gives a resource. librdkafka copies the name and the
    // resource, which is destroyed once.
    let answer = Answer::to(client, timeout, |queue| unsafe {
        let kind = rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
        let mut resource = rd_kafka_ConfigResource_new(kind, name.as_ptr());
        rd_kafka_DescribeConfigs(client.native_ptr(), &mut resource, 1, ptr::null(), queue);
        rd_kafka_ConfigResource_destroy(resource);
    })?;
    if answer.error() == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE {
        return Some(Setting::Hidden);
    }
    // SAFETY: the answer owns every pointer, and each is checked or counted before it is followed.
    unsafe {
        let result = rd_kafka_event_DescribeConfigs_result(answer.0);
        if result.is_null() || answer.error() != RD_KAFKA_RESP_ERR_NO_ERROR {
            return None;
        }
        let mut count = 0;
        let resources = rd_kafka_DescribeConfigs_result_resources(result, &mut count);
        if count != 1 {
            return None;
        }
        match rd_kafka_ConfigResource_error(*resources) {
            RD_KAFKA_RESP_ERR_NO_ERROR => {}
            RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED => return Some(Setting::Hidden),
            _ => return None,
        }
        let entries = rd_kafka_ConfigResource_configs(*resources, &mut count);
        let value = (0..count)
            .map(|at| *entries.add(at))
            .find(|&entry| text(rd_kafka_ConfigEntry_name(entry)).as_deref() == Some(key))
            .and_then(|entry| text(rd_kafka_ConfigEntry_value(entry)));
        Some(value.map_or(Setting::Hidden, Setting::Value))
    }
}

/// The event that answers a request. It is never null.
struct Answer(*mut rd_kafka_event_t);

impl Answer {
    /// `request` is given the queue on which the answer is awaited.
    fn to<C: ClientContext>(
        client: &Client<C>,
        timeout: Duration,
        request: impl FnOnce(*mut rd_kafka_queue_t),
    ) -> Option<Self> {
        // SAFETY: the client outlives the call. The queue is destroyed once, after its last use, and
        // a late answer holds its own reference to it.
        unsafe {
            let queue = rd_kafka_queue_new(client.native_ptr());
            request(queue);
            let event = rd_kafka_queue_poll(queue, timeout.as_millis() as i32);
            rd_kafka_queue_destroy(queue);
            (!event.is_null()).then(|| Self(event))
        }
    }

    fn error(&self) -> rd_kafka_resp_err_t {
        // SAFETY: the event lives until we are dropped.
        unsafe { rd_kafka_event_error(self.0) }
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        // SAFETY: nothing else owns the event.
        unsafe { rd_kafka_event_destroy(self.0) }
    }
}

/// # Safety
///
/// `pointer` is null, or points to a string that ends with a zero.
unsafe fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: it is not null, and the caller vouches for the rest.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
}
