//! Avro's binary encoding, compiled for each type.
//!
//! A general library walks the schema for every value, which took a fifth of an import's time. Here
//! a type's fields are simply in the order of its schema, and `tests/schemas.rs` checks that
//! against Apache's library.

use std::collections::BTreeMap;

use crate::Text;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a record is not what its schema describes")]
pub struct Malformed;

pub type Result<T> = std::result::Result<T, Malformed>;

pub trait Avro: Sized {
    fn encode(&self, out: &mut Vec<u8>);
    /// Reads a value from the front of `input`, and moves `input` past it.
    fn decode(input: &mut &[u8]) -> Result<Self>;

    fn encoded(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        bytes
    }
}

/// Declares plain values, which are the same if their content is: a struct is an Avro record, an
/// enum of symbols an Avro enum, and an enum of values a union.
macro_rules! records {
    () => {};
    (@derive $item:item) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        $item
    };
    ($(#[$meta:meta])* pub struct $name:ident { $(pub $field:ident: $type:ty,)* } $($rest:tt)*) => {
        records!(@derive $(#[$meta])* pub struct $name { $(pub $field: $type,)* });
        impl $crate::binary::Avro for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                $($crate::binary::Avro::encode(&self.$field, out);)*
            }

            #[inline]
            fn decode(input: &mut &[u8]) -> $crate::binary::Result<Self> {
                Ok(Self { $($field: $crate::binary::Avro::decode(input)?,)* })
            }
        }
        records!($($rest)*);
    };
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$own:meta])* $symbol:ident,)* } $($rest:tt)*) => {
        records!(@derive $(#[$meta])* pub enum $name { $($(#[$own])* $symbol,)* });
        impl $crate::binary::Avro for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                $crate::binary::Avro::encode(&(*self as i64), out);
            }

            fn decode(input: &mut &[u8]) -> $crate::binary::Result<Self> {
                let index: usize = $crate::binary::Avro::decode(input)?;
                [$(Self::$symbol),*].get(index).copied().ok_or($crate::binary::Malformed)
            }
        }
        records!($($rest)*);
    };
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$own:meta])* $branch:ident($type:ty),)* } $($rest:tt)*) => {
        records!(@derive $(#[$meta])* pub enum $name { $($(#[$own])* $branch($type),)* });
        const _: () = {
            use $crate::binary::{Avro, Malformed, Result};
            enum Index { $($branch,)* }

            impl Avro for $name {
                fn encode(&self, out: &mut Vec<u8>) {
                    match self {
                        $(Self::$branch(value) => {
                            (Index::$branch as i64).encode(out);
                            value.encode(out);
                        })*
                    }
                }

                fn decode(input: &mut &[u8]) -> Result<Self> {
                    match i64::decode(input)? {
                        $(index if index == Index::$branch as i64 => Avro::decode(input).map(Self::$branch),)*
                        _ => Err(Malformed),
                    }
                }
            }
        };
        records!($($rest)*);
    };
}
pub(crate) use records;

/// A zigzag number, seven bits to the byte.
impl Avro for i64 {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        let mut bits = ((self << 1) ^ (self >> 63)).cast_unsigned();
        while bits >= 0x80 {
            out.push(bits as u8 | 0x80);
            bits >>= 7;
        }
        out.push(bits as u8);
    }

    #[inline]
    fn decode(input: &mut &[u8]) -> Result<Self> {
        let mut bits = 0_u64;
        for shift in (0..64).step_by(7) {
            let byte = *input.split_off_first().ok_or(Malformed)?;
            bits |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((bits >> 1).cast_signed() ^ -(bits & 1).cast_signed());
            }
        }
        Err(Malformed)
    }
}

macro_rules! as_long {
    ($($type:ty),*) => {$(
        impl Avro for $type {
            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                (*self as i64).encode(out);
            }

            #[inline]
            fn decode(input: &mut &[u8]) -> Result<Self> {
                i64::decode(input)?.try_into().map_err(|_| Malformed)
            }
        }
    )*};
}
as_long!(u32, u64, usize);

macro_rules! as_string {
    ($($type:ty),*) => {$(
        impl Avro for $type {
            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                self.len().encode(out);
                out.extend_from_slice(self.as_bytes());
            }

            #[inline]
            fn decode(input: &mut &[u8]) -> Result<Self> {
                let length = usize::decode(input)?;
                let bytes = input.split_off(..length).ok_or(Malformed)?;
                str::from_utf8(bytes).map(Self::from).map_err(|_| Malformed)
            }
        }
    )*};
}
as_string!(String, Text);

impl Avro for Box<[u8]> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.len().encode(out);
        out.extend_from_slice(self);
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        let length = usize::decode(input)?;
        input.split_off(..length).map(Self::from).ok_or(Malformed)
    }
}

impl Avro for bool {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        input.split_off_first().filter(|&&byte| byte <= 1).map(|&byte| byte == 1).ok_or(Malformed)
    }
}

/// A union with null first.
impl<T: Avro> Avro for Option<T> {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        i64::from(self.is_some()).encode(out);
        self.iter().for_each(|value| value.encode(out));
    }

    #[inline]
    fn decode(input: &mut &[u8]) -> Result<Self> {
        match i64::decode(input)? {
            0 => Ok(None),
            1 => T::decode(input).map(Some),
            _ => Err(Malformed),
        }
    }
}

impl<T: Avro> Avro for Box<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        T::encode(self, out);
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        T::decode(input).map(Self::new)
    }
}

impl<T: Avro> Avro for Vec<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_items(self.iter(), out, T::encode);
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        decode_items(input, T::decode)
    }
}

impl<T: Avro> Avro for BTreeMap<Text, T> {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_items(self.iter(), out, |(key, value), out| {
            key.encode(out);
            value.encode(out);
        });
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        decode_items(input, |input| Ok((Text::decode(input)?, T::decode(input)?)))
    }
}

/// Arrays and maps are blocks of items, each after its count, and end with an empty block.
fn encode_items<T>(
    items: impl ExactSizeIterator<Item = T>,
    out: &mut Vec<u8>,
    encode: impl Fn(T, &mut Vec<u8>),
) {
    if items.len() > 0 {
        items.len().encode(out);
        items.for_each(|item| encode(item, out));
    }
    out.push(0);
}

fn decode_items<T, C: Default + Extend<T>>(
    input: &mut &[u8],
    decode: impl Fn(&mut &[u8]) -> Result<T>,
) -> Result<C> {
    let mut items = C::default();
    loop {
        let count = i64::decode(input)?;
        match count {
            0 => return Ok(items),
            // A negative count is followed by the block's size in bytes.
            ..0 => _ = i64::decode(input)?,
            _ => {}
        }
        for _ in 0..count.unsigned_abs() {
            items.extend([decode(input)?]);
        }
    }
}
