//! Reading every partition of our topics, from where the journal left off.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _};
use rdkafka::message::OwnedMessage;
use rdkafka::{Message, TopicPartitionList};
use sledger_daemon::{Outage, config};
use sledger_events::{Content, Event, Gap, Offset, Quarantined};
use sledger_slurm::time::UnixSeconds;

use crate::client::{self, Context, KafkaError};
use crate::decode::{Decoder, Refusal, without_script};
use crate::survey::{Partition, Survey, survey};
use crate::{positions, raw};

const SURVEY_INTERVAL: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(100);
const MESSAGES_PER_DELIVERY: usize = 1024;
const BYTES_PER_DELIVERY: usize = 1 << 20;

type TopicPartition = (String, u32);

/// A batch of decoded messages. Its offsets may be journaled only after its events and notes.
#[derive(Debug, Default)]
pub struct Delivery {
    pub events: Vec<Event>,
    /// Gaps and quarantined messages.
    pub notes: Vec<Content>,
    pub offsets: BTreeMap<TopicPartition, Offset>,
    /// The size of its messages.
    pub bytes: usize,
}

impl Delivery {
    /// Events never come without an offset, but a gap can.
    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty() && self.notes.is_empty()
    }

    pub fn absorb(&mut self, later: Self) {
        self.events.extend(later.events);
        self.notes.extend(later.notes);
        self.offsets.extend(later.offsets);
        self.bytes += later.bytes;
    }
}

/// What a monitor sees of a consumer.
pub struct Watch {
    /// The offset after each partition's last message.
    pub ends: Mutex<BTreeMap<TopicPartition, i64>>,
    pub brokers: Outage,
    pub reading: Outage,
}

impl Default for Watch {
    fn default() -> Self {
        let (brokers, reading) = (Outage::new("Kafka"), Outage::new("reading from Kafka"));
        Self { ends: Mutex::default(), brokers, reading }
    }
}

struct Position {
    offset: Offset,
    moved_at: Instant,
    is_assigned: bool,
    /// Whether a message has arrived since the partition was assigned. Only then does the library's
    /// position refer to this topic.
    has_read: bool,
    /// If the partition is being read again for more clusters, the offset that the first reading
    /// reached. Bad messages before it are already in quarantine.
    first_reading_end: i64,
    /// The first offset that Kafka held when it was last asked.
    first_available: i64,
    /// Whether a message has shown that the log was truncated. No more messages are taken until the
    /// next survey of the topic.
    is_truncated: bool,
    /// When the consumer last skipped offsets that had no message, which may mean compaction.
    /// Cleared once the topic is found not to be compacted.
    skipped_at: Option<Instant>,
}

impl Position {
    fn new(offset: Offset, moved_at: Instant) -> Self {
        Self {
            offset,
            moved_at,
            is_assigned: false,
            has_read: false,
            first_reading_end: 0,
            first_available: 0,
            is_truncated: false,
            skipped_at: None,
        }
    }
}

pub struct Consumer {
    client: Arc<BaseConsumer<Context>>,
    decoder: Arc<Decoder>,
    watch: Arc<Watch>,
    surveys: mpsc::Receiver<Survey>,
    positions: BTreeMap<TopicPartition, Position>,
    /// The clusters whose events each topic may carry. Empty for any.
    allowed_clusters: HashMap<String, Vec<String>>,
    /// A message that waits for the schema registry, and its leader epoch.
    held: Option<(OwnedMessage, Option<i64>)>,
    /// librdkafka stops reading a partition after some errors, and does not say which.
    has_failed: bool,
    missing_topics: BTreeSet<String>,
    /// The messages of the gaps that are journaled, so that a compacted topic leaves only one.
    reported_gaps: BTreeSet<String>,
}

/// Tells the consumer group how far the journal has come. Only lag monitors read that.
pub struct Committer(Arc<BaseConsumer<Context>>);

/// Each partition, at the offset that comes with it.
fn list<'a>(offsets: impl Iterator<Item = (&'a Offset, i64)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (Offset { topic, partition, .. }, at) in offsets {
        // Only a negative offset is refused, and Kafka gave us these.
        let _ =
            list.add_partition_offset(topic, partition.cast_signed(), rdkafka::Offset::Offset(at));
    }
    list
}

impl Committer {
    /// The library waits for the last commit, for long if Kafka is down.
    pub fn close(self) {
        let (closed, is_closed) = mpsc::channel::<()>();
        thread::spawn(move || drop((self, closed)));
        let _ = is_closed.recv_timeout(Duration::from_secs(3));
    }

    pub fn commit<'a>(&self, offsets: impl Iterator<Item = &'a Offset>) {
        let offsets = list(offsets.map(|offset| (offset, offset.next)));
        if let Err(error) = self.0.commit(&offsets, CommitMode::Async) {
            tracing::debug!("offsets were not committed to the group: {error}");
        }
    }
}

impl Consumer {
    pub fn new(
        kafka: &config::Kafka,
        group: &str,
        journaled: Vec<Offset>,
        decoder: Arc<Decoder>,
        watch: Arc<Watch>,
    ) -> Result<Self, KafkaError> {
        let settings = [
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "error"),
            ("check.crcs", "true"),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "20"),
        ];
        let client = Arc::new(client::create(kafka, &settings)?);
        // It has its own connections, where it does not queue behind a fetch.
        let surveyor = client::create(kafka, &[])?;
        let ((sender, surveys), topics, seen) =
            (mpsc::sync_channel(1), decoder.topics.clone(), watch.clone());
        thread::spawn(move || {
            loop {
                let survey = survey(&surveyor, &topics);
                match survey.outage() {
                    None => seen.brokers.clear(),
                    Some(outage) => seen.brokers.raise(outage),
                }
                let ends =
                    survey.partitions.iter().map(|it| ((it.topic.clone(), it.number), it.held.end));
                seen.ends.lock().extend(ends);
                if let Err(mpsc::TrySendError::Disconnected(_)) = sender.try_send(survey) {
                    return;
                }
                thread::sleep(SURVEY_INTERVAL);
            }
        });
        let positions = journaled.into_iter().map(|offset| {
            let place = (offset.topic.clone(), offset.partition);
            (place, Position::new(offset, Instant::now() - SURVEY_INTERVAL))
        });
        Ok(Self {
            client,
            decoder,
            watch,
            surveys,
            positions: positions.collect(),
            allowed_clusters: HashMap::new(),
            held: None,
            has_failed: false,
            missing_topics: BTreeSet::new(),
            reported_gaps: BTreeSet::new(),
        })
    }

    /// Loads the messages of the gaps that are already in the journal, so that none is reported
    /// twice.
    pub fn recall_gaps(&mut self, messages: Vec<String>) {
        self.reported_gaps.extend(messages);
    }

    pub fn committer(&self) -> Committer {
        Committer(self.client.clone())
    }

    /// What has arrived, after a short wait if that is nothing.
    pub fn poll(&mut self, now: UnixSeconds) -> Delivery {
        let mut delivery = Delivery::default();
        if let Ok(survey) = self.surveys.try_recv() {
            self.apply_survey(&survey, &mut delivery);
        }
        if let Some((message, epoch)) = self.held.take() {
            if !self.take(&message, epoch, now, &mut delivery) {
                self.held = Some((message, epoch));
                thread::sleep(PAUSE * 10);
                return delivery;
            }
            self.watch.reading.clear();
        }
        let client = self.client.clone();
        for count in 0..MESSAGES_PER_DELIVERY {
            let timeout = if count == 0 { PAUSE } else { Duration::ZERO };
            match client.poll(timeout) {
                Some(Ok(message)) => {
                    let epoch = raw::leader_epoch(&message);
                    if !self.take(&message, epoch, now, &mut delivery) {
                        self.held = Some((message.detach(), epoch));
                    }
                }
                Some(Err(error)) => {
                    self.note_failure(&error);
                    break;
                }
                None => break,
            }
            if delivery.bytes > BYTES_PER_DELIVERY || self.held.is_some() {
                break;
            }
        }
        delivery
    }

    fn note_failure(&mut self, error: &rdkafka::error::KafkaError) {
        use rdkafka::types::RDKafkaErrorCode::*;
        // A connection is made again by itself, and the survey tells if no broker is left.
        if !matches!(
            error.rdkafka_error_code(),
            Some(BrokerTransportFailure | AllBrokersDown | Resolve)
        ) {
            self.watch.reading.raise(error);
            self.has_failed = true;
        }
    }

    /// Adds a message to `delivery`. Returns false if it must be tried again, because the schema
    /// registry is unavailable.
    fn take(
        &mut self,
        message: &impl Message,
        leader_epoch: Option<i64>,
        now: UnixSeconds,
        delivery: &mut Delivery,
    ) -> bool {
        let place = (message.topic().to_owned(), message.partition().cast_unsigned());
        let (Some(position), Some(allowed_clusters)) =
            (self.positions.get_mut(&place), self.allowed_clusters.get(&place.0))
        else {
            return true;
        };
        let (payload, offset) = (message.payload().unwrap_or_default(), message.offset());
        if !position.is_truncated
            && positions::shows_truncation(&position.offset, offset, leader_epoch)
        {
            (position.is_truncated, position.moved_at) = (true, Instant::now());
        }
        if position.is_truncated {
            return true;
        }
        if offset < position.offset.next {
            // This message was read before, and is fetched again only to check its leader epoch. An
            // offset from an older journal has no epoch, so it is filled in here.
            let is_news = position.offset.leader_epoch.is_none() && leader_epoch.is_some();
            if is_news && offset + 1 == position.offset.next {
                position.offset.leader_epoch = leader_epoch;
                delivery.offsets.insert(place, position.offset.clone());
            }
            position.has_read = true;
            return true;
        }
        match self.decoder.decode_for_clusters(allowed_clusters, payload, now) {
            Ok(events) => delivery.events.extend(events),
            Err(Refusal::Bad(_)) if offset < position.first_reading_end => {}
            Err(Refusal::Bad(reason)) => {
                let ((topic, partition), payload) = (place.clone(), without_script(payload));
                let message = Quarantined { topic, partition, offset, payload, reason };
                delivery.notes.push(Content::Quarantined(message));
            }
            Err(Refusal::Outage(error)) => {
                let (topic, partition) = place;
                self.watch.reading.raise(format!(
                    "{error}. Reading is paused at offset {offset} of {topic}, partition {partition}"
                ));
                return false;
            }
        }
        delivery.bytes += payload.len();
        (position.moved_at, position.has_read) = (Instant::now(), true);
        if offset > position.offset.next {
            position.skipped_at = Some(position.moved_at);
        }
        (position.offset.next, position.offset.leader_epoch) = (offset + 1, leader_epoch);
        let delivered = delivery.offsets.entry(place).or_insert_with(|| position.offset.clone());
        (delivered.next, delivered.leader_epoch) = (offset + 1, leader_epoch);
        true
    }

    /// Starts reading new partitions, and repositions or stops those that have changed.
    fn apply_survey(&mut self, survey: &Survey, delivery: &mut Delivery) {
        let mut must_assign = std::mem::take(&mut self.has_failed);
        // The library's position is already past a message that waits.
        if self.held.is_none() {
            self.skip_transaction_markers(survey, delivery);
        }
        let readable = || survey.partitions.iter().filter(|it| !survey.is_compacted(&it.topic));
        // Some errors are reported only once, after which the partition just stops advancing.
        let is_stuck = |found: &Partition| {
            let known = self.positions.get(&(found.topic.clone(), found.number));
            known.is_some_and(|it| it.offset.next < found.held.end && it.moved_at < survey.began_at)
        };
        if !must_assign && self.held.is_none() && !readable().any(is_stuck) {
            self.watch.reading.clear();
        }
        for found in readable() {
            must_assign |= self.resume_partition(found, survey.began_at, delivery);
        }
        for compacted in &survey.compacted {
            must_assign |= self.stop_reading_compacted(&compacted.topic, survey, delivery);
        }
        if survey.faults.is_empty() {
            must_assign |= self.drop_missing(survey, delivery);
        }
        if must_assign {
            self.assign();
        }
    }

    /// Has the library drop what it has fetched, and begin again at our positions.
    fn assign(&mut self) {
        self.held = None;
        let assigned = self.positions.values_mut().filter(|position| position.is_assigned);
        let starts = assigned.map(|position| {
            position.has_read = false;
            (&position.offset, positions::fetch_from(&position.offset, position.first_available))
        });
        if let Err(error) = self.client.assign(&list(starts)) {
            self.note_failure(&error);
        }
    }

    /// Decides where to read a partition from. Returns true if it must be assigned again.
    fn resume_partition(
        &mut self,
        found: &Partition,
        seen_at: Instant,
        delivery: &mut Delivery,
    ) -> bool {
        let place = (found.topic.clone(), found.number);
        if let Some(known) = self.positions.get_mut(&place) {
            known.first_available = found.held.start;
            known.skipped_at.take_if(|at| *at < seen_at);
        }
        let known = self.positions.get(&place);
        let is_fresh = known.is_none_or(|known| known.moved_at < seen_at);
        let is_truncated = known.is_some_and(|known| known.is_truncated);
        let (offset, gap) =
            positions::resume(known.map(|known| &known.offset), found, is_fresh, is_truncated);
        let has_moved = known.is_none_or(|known| known.offset != offset);
        if !has_moved && known.is_some_and(|known| known.is_assigned) {
            return false;
        }
        tracing::info!("reading {}, partition {}, from offset {}", place.0, place.1, offset.next);
        let same_log = known.filter(|_| gap.is_none());
        let first_reading_end = same_log.map_or(0, |it| it.first_reading_end.max(it.offset.next));
        delivery.notes.extend(gap.map(Content::Gap));
        delivery.offsets.extend(has_moved.then(|| (place.clone(), offset.clone())));
        self.allowed_clusters.extend(
            self.decoder
                .topics
                .allowed_clusters(&place.0)
                .map(|allowed_clusters| (place.0.clone(), allowed_clusters)),
        );
        let position = Position {
            is_assigned: true,
            first_reading_end,
            first_available: found.held.start,
            ..Position::new(offset, Instant::now())
        };
        self.positions.insert(place, position);
        true
    }

    /// Stops reading a compacted topic, and says whether it was being read.
    fn stop_reading_compacted(
        &mut self,
        topic: &str,
        survey: &Survey,
        delivery: &mut Delivery,
    ) -> bool {
        let (mut was_assigned, mut read, mut exposed) = (false, 0_i64, None);
        for found in survey.partitions.iter().filter(|found| found.topic == topic) {
            let mut known = self.positions.get_mut(&(found.topic.clone(), found.number));
            was_assigned |= known.as_mut().is_some_and(|it| std::mem::take(&mut it.is_assigned));
            let known = known.filter(|known| known.offset.topic_id == found.topic_id);
            let next = known.as_ref().map_or(0, |known| known.offset.next);
            read = read.saturating_add(next);
            // After an outage, we can read through a compacted log before a survey tells of it.
            if next < found.held.end || known.is_some_and(|known| known.skipped_at.is_some()) {
                exposed = Some(found);
            }
        }
        if let Some(gap) = exposed.map(|found| positions::compaction_gap(found, read))
            && self.reported_gaps.insert(gap.message.clone())
        {
            delivery.notes.push(Content::Gap(gap));
        }
        was_assigned
    }

    /// Moves past transaction markers at the end of a partition. They occupy offsets, but are not
    /// messages.
    fn skip_transaction_markers(&mut self, survey: &Survey, delivery: &mut Delivery) {
        let Ok(passed) = self.client.position() else { return };
        for Partition { topic, number, held, .. } in &survey.partitions {
            let place = (topic.clone(), *number);
            let at = passed.find_partition(topic, number.cast_signed()).map(|it| it.offset());
            if let Some(position) = self.positions.get_mut(&place)
                && position.has_read
                && !position.is_truncated
                && position.offset.next < held.end
                && at == Some(rdkafka::Offset::Offset(held.end))
            {
                position.offset.next = held.end;
                delivery.offsets.insert(place, position.offset.clone());
            }
        }
    }

    /// Stops reading partitions that are gone, and says whether there were any.
    fn drop_missing(&mut self, survey: &Survey, delivery: &mut Delivery) -> bool {
        let found: BTreeSet<TopicPartition> =
            survey.partitions.iter().map(|it| (it.topic.clone(), it.number)).collect();
        self.watch.ends.lock().retain(|place, _| found.contains(place));
        let (mut missing_topics, mut has_dropped) = (BTreeSet::new(), false);
        for ((topic, _), position) in
            self.positions.iter_mut().filter(|(place, _)| !found.contains(place))
        {
            if std::mem::take(&mut position.is_assigned) {
                let Offset { partition, next, clusters, .. } = position.offset.clone();
                let message = format!(
                    "{topic}, partition {partition}, is gone, or we may no longer describe it. What it held from offset {next} on has not been read."
                );
                delivery.notes.push(Content::Gap(Gap { topic: topic.clone(), clusters, message }));
                delivery.offsets.insert((topic.clone(), partition), position.offset.clone());
                has_dropped = true;
            }
            if self.decoder.topics.taken_from(topic).is_some()
                && !found.contains(&(topic.clone(), 0))
            {
                missing_topics.insert(topic.clone());
            }
        }
        for topic in missing_topics.difference(&self.missing_topics) {
            tracing::error!(
                "the topic {topic} was deleted, or this Kafka user has lost the right to describe it. If it was deleted, its unread messages are lost; otherwise check its ACLs"
            );
        }
        self.missing_topics = missing_topics;
        has_dropped
    }
}
