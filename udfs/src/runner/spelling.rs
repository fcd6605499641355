//! The type that a piece of text can take without losing anything: `7` is a number, `007` is not.
//! CSV cells, partition folders and parameters all follow this one rule.

use datafusion::arrow::compute::kernels::cast_utils::Parser;
use datafusion::arrow::datatypes::{DataType, Date32Type, Float64Type};

/// A type that can be told from spelling.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Boolean,
    Integer,
    Number,
    Date,
    Text,
}

impl Kind {
    /// The narrowest kind that holds both.
    pub(super) fn or(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Integer, Self::Number) | (Self::Number, Self::Integer) => Self::Number,
            _ => Self::Text,
        }
    }

    pub(super) fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Number => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Text => DataType::Utf8,
        }
    }
}

/// The kind of one value.
pub(super) fn kind(text: &str) -> Kind {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if matches!(digits, [b'0', b'0'..=b'9', ..] | [b'+', ..]) || text == "-0" {
        Kind::Text
    } else if digits.iter().all(u8::is_ascii_digit) {
        // Too many digits for an integer are too many for a float as well.
        text.parse::<i64>().map_or(Kind::Text, |_| Kind::Integer)
    } else if Float64Type::parse(text).is_some() {
        Kind::Number
    } else if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
        Kind::Boolean
    } else if text.len() == "2024-12-31".len() && Date32Type::parse(text).is_some() {
        Kind::Date
    } else {
        Kind::Text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_typed_only_if_nothing_is_lost() {
        let cases: [(Kind, &[&str]); 5] = [
            (Kind::Integer, &["0", "7", "-12", "9223372036854775807"]),
            (Kind::Number, &["0.5", "-.5", "1e-3", "Infinity"]),
            (Kind::Boolean, &["true", "FALSE"]),
            (Kind::Date, &["2024-02-29"]),
            (Kind::Text, &["", "-", "007", "0704.01", "+44", "1,5"]),
        ];
        for (expected, texts) in cases {
            for text in texts {
                assert_eq!(kind(text), expected, "{text:?}");
            }
        }
        assert_eq!(kind("9223372036854775808"), Kind::Text);
        assert_eq!(kind("2023-02-29"), Kind::Text);
    }
}
