//! Amounts of memory and disk, with Slurm's spellings.

use std::fmt;

use minicbor::{Decode, Encode};

use crate::BadValue;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct Mebibytes(pub u64);

impl Mebibytes {
    /// Reads `500`, `2G`, `16gb`, `1GiB` or `1.5G`. A bare number is mebibytes; a fraction of one rounds up.
    pub fn parse(text: &str) -> Result<Mebibytes, BadValue> {
        let bad = || BadValue::new(text, "write a number of megabytes, or a number with K, M, G, T or P");
        let trimmed = text.trim();
        let (number, unit) = trimmed.split_at(trimmed.find(char::is_alphabetic).unwrap_or(trimmed.len()));
        let power = match unit.to_ascii_lowercase().as_str() {
            "k" | "kb" | "kib" => -1,
            "" | "m" | "mb" | "mib" => 0,
            "g" | "gb" | "gib" => 1,
            "t" | "tb" | "tib" => 2,
            "p" | "pb" | "pib" => 3,
            _ => return Err(bad()),
        };
        let amount = (number.trim_end().parse::<f64>().map_err(|_| bad())? * 1024f64.powi(power)).ceil();
        if amount.is_sign_positive() && amount <= 2f64.powi(44) { Ok(Mebibytes(amount as u64)) } else { Err(bad()) }
    }

    pub fn times(self, count: u64) -> Mebibytes {
        Mebibytes(self.0.saturating_mul(count))
    }
}

/// In the largest unit that loses nothing, where halves count: `1000M`, `2G`, `1.50G`.
impl fmt::Display for Mebibytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut amount = self.0;
        for (unit, next) in [("M", "G"), ("G", "T"), ("T", "P")] {
            if amount < 1024 || !amount.is_multiple_of(512) {
                return write!(f, "{amount}{unit}");
            }
            if !amount.is_multiple_of(1024) {
                return write!(f, "{}.50{next}", amount / 1024);
            }
            amount /= 1024;
        }
        write!(f, "{amount}P")
    }
}

impl std::iter::Sum for Mebibytes {
    fn sum<I: Iterator<Item = Mebibytes>>(amounts: I) -> Mebibytes {
        Mebibytes(amounts.fold(0, |sum, amount| sum.saturating_add(amount.0)))
    }
}
