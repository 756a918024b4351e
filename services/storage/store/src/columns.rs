//! Building an Arrow batch from a slice of values.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Decimal128Array, Int64Array, MapBuilder, RecordBatch};
use arrow::array::{BinaryArray, Float64Array, StringArray, UInt32Array, UInt64Array};
use arrow::array::{Date32Array, TimestampMicrosecondArray};
use arrow::datatypes::DataType;
use jiff::civil::Date;
use sledger_billing::Money;

pub struct Columns<'a, R> {
    rows: &'a [R],
    columns: Vec<(&'static str, ArrayRef)>,
}

macro_rules! column_kinds {
    ($($method:ident: $value:ty => $array:ty,)*) => {$(
        pub fn $method<V: Into<Option<$value>>>(self, name: &'static str, get: impl Fn(&'a R) -> V) -> Self {
            let array: $array = self.rows.iter().map(|row| get(row).into()).collect();
            self.with(name, Arc::new(array))
        }
    )*};
}

impl<'a, R> Columns<'a, R> {
    pub fn of(rows: &'a [R]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    column_kinds! {
        text: &'a str => StringArray,
        bytes: &'a [u8] => BinaryArray,
        flag: bool => BooleanArray,
        int: i64 => Int64Array,
        uint: u32 => UInt32Array,
        ulong: u64 => UInt64Array,
        float: f64 => Float64Array,
    }

    fn with(mut self, name: &'static str, array: ArrayRef) -> Self {
        self.columns.push((name, array));
        self
    }

    pub fn constant(self, name: &'static str, value: &'a str) -> Self {
        self.text(name, |_| value)
    }

    pub fn count(self, name: &'static str, get: impl Fn(&'a R) -> Option<u64>) -> Self {
        self.int(name, |row| get(row).and_then(|count| i64::try_from(count).ok()))
    }

    pub fn seconds(self, name: &'static str, get: impl Fn(&'a R) -> i128) -> Self {
        let array = Decimal128Array::from_iter_values(self.rows.iter().map(get));
        self.with(name, Arc::new(array.with_data_type(DataType::Decimal128(38, 0))))
    }

    pub fn money(self, name: &'static str, get: impl Fn(&'a R) -> Money) -> Self {
        self.decimal(name, 6, |row| Some(get(row).millionths()))
    }

    /// `get` gives a number's digits, of which the last `decimals` follow the point.
    pub fn decimal(
        self,
        name: &'static str,
        decimals: i8,
        get: impl Fn(&'a R) -> Option<i128>,
    ) -> Self {
        let array: Decimal128Array = self.rows.iter().map(get).collect();
        self.with(name, Arc::new(array.with_data_type(DataType::Decimal128(28, decimals))))
    }

    /// `get` gives seconds since 1970.
    pub fn time(self, name: &'static str, get: impl Fn(&'a R) -> Option<i64>) -> Self {
        let micros = self.rows.iter().map(|row| Some(get(row)?.saturating_mul(1_000_000)));
        self.with(name, Arc::new(TimestampMicrosecondArray::from_iter(micros).with_timezone_utc()))
    }

    pub fn date(self, name: &'static str, get: impl Fn(&'a R) -> Option<Date>) -> Self {
        let days = |date: Date| {
            (date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24) as i32
        };
        let array: Date32Array = self.rows.iter().map(|row| get(row).map(days)).collect();
        self.with(name, Arc::new(array))
    }

    pub fn owned_text(self, name: &'static str, get: impl Fn(&'a R) -> Option<String>) -> Self {
        let array: StringArray = self.rows.iter().map(get).collect();
        self.with(name, Arc::new(array))
    }

    pub fn map<K, V, KB, VB, I>(
        self,
        name: &'static str,
        (keys, values): (KB, VB),
        get: impl Fn(&'a R) -> I,
    ) -> Self
    where
        KB: arrow::array::ArrayBuilder + Extend<Option<K>>,
        VB: arrow::array::ArrayBuilder + Extend<Option<V>>,
        I: Iterator<Item = (K, V)>,
    {
        let mut builder = MapBuilder::new(None, keys, values);
        for row in self.rows {
            let mut has_entries = false;
            for (key, value) in get(row) {
                has_entries = true;
                builder.keys().extend([Some(key)]);
                builder.values().extend([Some(value)]);
            }
            builder.append(has_entries).expect("each key has a value");
        }
        self.with(name, Arc::new(builder.finish()))
    }

    pub fn finish(self) -> RecordBatch {
        let columns = self.columns.into_iter().map(|(name, array)| (name, array, true));
        RecordBatch::try_from_iter_with_nullable(columns)
            .expect("each column has a value for each row")
    }
}
