//! The values that JSON has no type for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A time, with its offset from UTC.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(pub jiff::Timestamp);

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(value_type = String, format = Date)]
pub struct Day(pub jiff::civil::Date);

/// Money or an amount of a grant, written with all its decimals. To keep it exact, read it as a decimal and not as a float.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Amount(pub f64);
