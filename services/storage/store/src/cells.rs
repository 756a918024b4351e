//! Reading an Arrow batch by column name and row.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type, UInt32Type, UInt64Type};

/// One column. Every cell of a column that the batch lacks is NULL.
///
/// The types are those of our own queries, so asking for another is a bug, and panics.
#[derive(Clone, Copy)]
pub struct Cells<'a>(Option<&'a ArrayRef>);

macro_rules! numbers {
    ($($method:ident: $value:ty => $arrow:ty,)*) => {$(
        pub fn $method(self) -> impl Fn(usize) -> Option<$value> + Copy + use<'a> {
            let array = self.0.map(|array| array.as_primitive::<$arrow>());
            move |row| array.filter(|array| array.is_valid(row)).map(|array| array.value(row))
        }
    )*};
}

impl<'a> Cells<'a> {
    pub fn of(batch: &'a RecordBatch, name: &str) -> Self {
        Self(batch.column_by_name(name))
    }

    numbers! {
        int: i64 => Int64Type,
        uint: u32 => UInt32Type,
        ulong: u64 => UInt64Type,
        float: f64 => Float64Type,
        seconds: i128 => Decimal128Type,
    }

    pub fn flag(self) -> impl Fn(usize) -> bool + Copy + use<'a> {
        let array = self.0.map(AsArray::as_boolean);
        move |row| array.is_some_and(|array| array.is_valid(row) && array.value(row))
    }

    pub fn text(self) -> impl Fn(usize) -> Option<&'a str> + Copy + use<'a> {
        let array = self.0.map(AsArray::as_string::<i32>);
        move |row| array.filter(|array| array.is_valid(row)).map(|array| array.value(row))
    }

    pub fn bytes(self) -> impl Fn(usize) -> Option<&'a [u8]> + Copy + use<'a> {
        let array = self.0.map(AsArray::as_binary::<i32>);
        move |row| array.filter(|array| array.is_valid(row)).map(|array| array.value(row))
    }

    /// A map's keys and values as columns, and where each row's entries are in those.
    pub fn entries(
        self,
    ) -> (Self, Self, impl Fn(usize) -> std::ops::Range<usize> + Copy + use<'a>) {
        let map = self.0.map(AsArray::as_map);
        let entries = move |row| match map.filter(|map| map.is_valid(row)) {
            Some(map) => map.offsets()[row] as usize..map.offsets()[row + 1] as usize,
            None => 0..0,
        };
        (Self(map.map(|map| map.keys())), Self(map.map(|map| map.values())), entries)
    }
}
