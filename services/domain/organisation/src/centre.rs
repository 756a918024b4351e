//! The centre that issues invoices, and its currency.

use iso_currency::Currency;
use sledger_events::{Action, Details};

use crate::key::{self, BadAttribute};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Centre(pub Details);

#[derive(Debug, thiserror::Error)]
pub enum BadDetail {
    #[error("a centre has no {0}. It has: {keys}", keys = Centre::KEYS.join(", "))]
    UnknownKey(String),
    #[error("{0} is not the ISO 4217 code of a currency, such as EUR, USD or JPY")]
    UnknownCurrency(String),
    #[error("invoice_prefix may have up to 20 letters, digits, - and /")]
    MalformedPrefix,
    #[error(transparent)]
    Value(#[from] BadAttribute),
}

impl Centre {
    pub const CURRENCY: &str = "currency";
    const PREFIX: &str = "invoice_prefix";
    const KEYS: [&str; 8] = [
        key::NAME,
        key::ADDRESS,
        "contact",
        "tax_id",
        "payment",
        Self::CURRENCY,
        Self::PREFIX,
        "banner",
    ];

    /// A value as it is kept. An empty one removes its key.
    pub fn checked(key: &str, value: &str) -> Result<String, BadDetail> {
        key::check_value(key, value)?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-/".contains(c);
        match key {
            _ if !Self::KEYS.contains(&key) => Err(BadDetail::UnknownKey(key.into())),
            Self::CURRENCY if !value.is_empty() => Currency::from_code(&value.to_uppercase())
                .map(|currency| currency.code().into())
                .ok_or_else(|| BadDetail::UnknownCurrency(value.into())),
            Self::PREFIX if value.len() > 20 || !value.chars().all(is_plain) => {
                Err(BadDetail::MalformedPrefix)
            }
            _ => Ok(value.into()),
        }
    }

    /// As the corrections that are in force, oldest first, describe it.
    pub fn of<'a>(actions: impl Iterator<Item = &'a Action>) -> Self {
        let mut details = Details::new();
        for action in actions {
            if let Action::DescribeCentre(described) = action {
                details.extend(described.details.clone());
            }
        }
        details.retain(|_, value| !value.is_empty());
        Self(details)
    }

    pub fn currency(&self) -> Option<&str> {
        self.0.get(Self::CURRENCY).map(|code| code.as_str())
    }

    /// The decimals of its currency, or else two.
    pub fn decimals(&self) -> u32 {
        self.currency()
            .and_then(Currency::from_code)
            .and_then(|it| it.exponent())
            .map_or(2, u32::from)
    }

    pub fn invoice_prefix(&self) -> &str {
        self.0.get(Self::PREFIX).map_or("", |prefix| prefix.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_currency_has_the_decimals_that_iso_4217_gives_it() {
        let decimals = |code: &str| {
            let code = Centre::checked("currency", code).unwrap();
            Centre([("currency".into(), code.into())].into()).decimals()
        };

        assert_eq!(["eur", "JPY", "KWD", ""].map(decimals), [2, 0, 3, 2]);
        assert!(Centre::checked("currency", "€").is_err());
    }
}
