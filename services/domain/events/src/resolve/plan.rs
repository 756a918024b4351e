//! Rewriting a record from bytes to bytes.
//!
//! Most of a record is the same in both schemas. That part is only stepped over, and is copied in
//! one piece when something does change. Values are left for the decoder to check.
//!
//! Time and memory are linear in the input: no length or count in it is trusted.

use crate::binary::{Avro, Malformed, Result};

/// Room for most records, so that the output seldom has to grow.
const USUAL_BYTES: usize = 512;

/// How to write a value of the writer's schema in the layout of ours.
pub enum Plan {
    Null,
    /// A boolean, an int or a long, each of which ends at its first byte below 0x80.
    Number,
    /// Bytes or a string.
    Bytes,
    /// Our index of each of the writer's symbols.
    Enum(Vec<usize>),
    Array(Box<Plan>),
    Map(Box<Plan>),
    /// A record whose fields were written in our order.
    Fields(Vec<Plan>),
    /// Any other record: its fields as they were written, each with its place in ours.
    Shuffled(Vec<(usize, Plan)>),
    /// A field that the writer lacks: null, false or empty, each of which Avro writes as a zero.
    Default,
    /// Null or a value, in that order in both schemas. Most fields are, so it has a short path.
    Optional(Box<Plan>),
    /// A plan for each branch of the writer's union.
    Union(Vec<Plan>),
    /// A value to be written as this branch of our union.
    Branch(usize, Box<Plan>),
}

pub enum Field {
    /// The writer's field at this position.
    Written(usize, Plan),
    Default,
}

impl Plan {
    /// `fields` are in our order, and include each of the writer's.
    pub fn record(fields: Vec<Field>) -> Self {
        let position = |field: &Field| match field {
            Field::Written(at, _) => Some(*at),
            Field::Default => None,
        };
        let plan = |field| match field {
            Field::Written(_, plan) => plan,
            Field::Default => Self::Default,
        };
        if fields.iter().filter_map(position).is_sorted() {
            return Self::Fields(fields.into_iter().map(plan).collect());
        }
        let mut placed: Vec<_> = fields.into_iter().enumerate().collect();
        placed.sort_by_key(|(_, field)| position(field));
        Self::Shuffled(placed.into_iter().map(|(place, field)| (place, plan(field))).collect())
    }

    pub fn union(mut branches: Vec<Self>) -> Self {
        if let [Self::Branch(0, null), Self::Branch(1, value)] = &mut branches[..]
            && matches!(**null, Self::Null)
        {
            return Self::Optional(std::mem::replace(value, Box::new(Self::Null)));
        }
        Self::Union(branches)
    }

    /// Takes the writer's value off the front of `bytes`.
    pub fn rewrite(&self, bytes: &mut &[u8]) -> Result<Vec<u8>> {
        let out = Vec::with_capacity(USUAL_BYTES);
        let mut rewriter = Rewriter { unread: bytes, uncopied: bytes, out };
        rewriter.value(self)?;
        rewriter.catch_up();
        *bytes = rewriter.unread;
        Ok(rewriter.out)
    }
}

struct Rewriter<'a> {
    unread: &'a [u8],
    /// What was stepped over and is not yet in `out`, followed by `unread`.
    uncopied: &'a [u8],
    out: Vec<u8>,
}

impl Rewriter<'_> {
    /// Copies what was stepped over.
    fn catch_up(&mut self) {
        self.out.extend_from_slice(&self.uncopied[..self.uncopied.len() - self.unread.len()]);
        self.uncopied = self.unread;
    }

    /// Reads an index or a count, which is left out of the output.
    fn remove<T: Avro>(&mut self) -> Result<T> {
        self.catch_up();
        let number = T::decode(&mut self.unread)?;
        self.uncopied = self.unread;
        Ok(number)
    }

    fn insert(&mut self, number: usize) {
        self.catch_up();
        number.encode(&mut self.out);
    }

    fn step_over_bytes(&mut self) -> Result<()> {
        let length = usize::decode(&mut self.unread)?;
        self.unread = self.unread.get(length..).ok_or(Malformed)?;
        Ok(())
    }

    /// Deals with the commonest values itself, to spare each a call.
    #[inline(always)]
    fn field(&mut self, mut plan: &Plan) -> Result<()> {
        if let Plan::Optional(inner) = plan {
            match i64::decode(&mut self.unread)? {
                0 => return Ok(()),
                1 => plan = inner,
                _ => return Err(Malformed),
            }
        }
        match plan {
            Plan::Number => i64::decode(&mut self.unread).map(drop),
            Plan::Bytes => self.step_over_bytes(),
            _ => self.value(plan),
        }
    }

    fn value(&mut self, plan: &Plan) -> Result<()> {
        match plan {
            Plan::Null => {}
            Plan::Number | Plan::Bytes | Plan::Optional(_) => self.field(plan)?,
            Plan::Default => self.insert(0),
            Plan::Enum(indexes) => {
                let at: usize = self.remove()?;
                self.insert(*indexes.get(at).ok_or(Malformed)?);
            }
            Plan::Union(branches) => {
                let at: usize = self.remove()?;
                self.value(branches.get(at).ok_or(Malformed)?)?;
            }
            Plan::Branch(at, plan) => {
                self.insert(*at);
                self.value(plan)?;
            }
            Plan::Array(item) => self.items(|rewriter| rewriter.field(item))?,
            Plan::Map(item) => self.items(|rewriter| {
                rewriter.step_over_bytes()?;
                rewriter.field(item)
            })?,
            Plan::Fields(fields) => {
                for field in fields {
                    self.field(field)?;
                }
            }
            Plan::Shuffled(fields) => self.shuffled(fields)?,
        }
        Ok(())
    }

    fn items(&mut self, item: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            let count: i64 = self.remove()?;
            if count < 0 {
                // The block's size in bytes, which will not hold once its items are rewritten.
                self.remove::<i64>()?;
            }
            let count = usize::try_from(count.unsigned_abs()).map_err(|_| Malformed)?;
            self.insert(count);
            if count == 0 {
                return Ok(());
            }
            for _ in 0..count {
                let unread_before = self.unread.len();
                item(self)?;
                // Otherwise a few bytes could stand for any number of items.
                if self.unread.len() == unread_before {
                    return Err(Malformed);
                }
            }
        }
    }

    fn shuffled(&mut self, fields: &[(usize, Plan)]) -> Result<()> {
        self.catch_up();
        let (start, mut spans) = (self.out.len(), vec![0..0; fields.len()]);
        for (place, plan) in fields {
            let from = self.out.len() - start;
            self.field(plan)?;
            self.catch_up();
            spans[*place] = from..self.out.len() - start;
        }
        let written = self.out.split_off(start);
        spans.into_iter().for_each(|span| self.out.extend_from_slice(&written[span]));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_bytes_cannot_stand_for_endless_items() {
        let plan = Plan::Array(Box::new(Plan::record(vec![Field::Default])));
        let mut bytes = Vec::new();
        [1_000_000_i64, 0].iter().for_each(|count| count.encode(&mut bytes));

        assert!(plan.rewrite(&mut &bytes[..]).is_err());
    }

    #[test]
    fn a_blocks_size_is_dropped_since_its_items_may_grow() {
        let item = Plan::record(vec![Field::Written(0, Plan::Number), Field::Default]);
        // As zigzag numbers: -1 items in 3 bytes, the key "k", 7, and the end.
        let written = [1, 6, 2, b'k', 14, 0];

        let rewritten = Plan::Map(Box::new(item)).rewrite(&mut &written[..]);

        assert_eq!(rewritten.ok(), Some(vec![2, 2, b'k', 14, 0, 0]));
    }
}
