//! Cutting a stream into frames: a length, a type and a body.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A controller's fullest batch, of 1,000 messages, has about 2 MB.
pub const LONGEST_FRAME: usize = 8 << 20;
const HEAD_BYTES: usize = 6;

/// The bytes that may still be kept, by all connections together.
#[derive(Clone)]
pub struct Budget(Arc<AtomicUsize>);

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(AtomicUsize::new(2 * LONGEST_FRAME)))
    }
}

/// Bytes that are kept, and go back to their budget when dropped.
pub struct Body {
    pub bytes: Vec<u8>,
    length: usize,
    budget: Budget,
}

impl Budget {
    fn reserve(&self, length: usize) -> Option<Body> {
        let spend = |left: usize| left.checked_sub(length).filter(|_| length <= LONGEST_FRAME);
        self.0.fetch_update(Relaxed, Relaxed, spend).ok()?;
        Some(Body { bytes: Vec::with_capacity(length), length, budget: self.clone() })
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        self.budget.0.fetch_add(self.length, Relaxed);
    }
}

pub struct Frame {
    pub kind: u16,
    pub length: usize,
    /// `None` if it was not wanted, or there was no room for it.
    pub body: Option<Body>,
}

#[derive(Default)]
pub struct Framer {
    head: Vec<u8>,
    /// The frame that has begun, and how much of it is still to come.
    current: Option<(Frame, usize)>,
}

impl Framer {
    /// The type of the frame that has begun.
    pub fn kind(&self) -> Option<u16> {
        self.current.as_ref().map(|(frame, _)| frame.kind)
    }

    /// Takes from `bytes` up to the end of the next frame, if that is among them.
    pub fn next(
        &mut self,
        bytes: &mut &[u8],
        is_wanted: fn(u16) -> bool,
        budget: &Budget,
    ) -> Option<Frame> {
        let mut take = |most: usize| bytes.split_off(..most.min(bytes.len())).unwrap_or_default();
        if self.current.is_none() {
            self.head.extend(take(HEAD_BYTES - self.head.len()));
            let [a, b, c, d, e, f] = self.head[..] else { return None };
            let (length, kind) =
                (u32::from_be_bytes([a, b, c, d]) as usize, u16::from_be_bytes([e, f]));
            let length = length.saturating_sub(size_of_val(&kind));
            let body = is_wanted(kind).then(|| budget.reserve(length)).flatten();
            self.current = Some((Frame { kind, length, body }, length));
            self.head.clear();
        }
        let (frame, left) = self.current.as_mut()?;
        let part = take(*left);
        *left -= part.len();
        frame.body.iter_mut().for_each(|body| body.bytes.extend(part));
        self.current.take_if(|(_, left)| *left == 0).map(|(frame, _)| frame)
    }
}
