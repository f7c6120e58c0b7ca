//! Decimals of bounded size. An exponent of a few bytes could otherwise ask for gigabytes of zeros.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode};

use crate::bad_record::Result;
use crate::limits::{self, DECIMAL_DIGITS};

pub(super) fn check(digits: usize) -> Result<()> {
    limits::check(digits, DECIMAL_DIGITS, "digits in a decimal")
}

fn bounded(decimal: BigDecimal) -> Result<BigDecimal> {
    let scale = decimal.fractional_digit_count();
    check(scale.unsigned_abs() as usize)?;
    if scale >= 0 {
        return Ok(decimal);
    }
    check(decimal.digits() as usize + scale.unsigned_abs() as usize)?;
    Ok(decimal.with_scale(0))
}

/// `None` if the text is no number.
pub(super) fn parse(text: &str) -> Result<Option<BigDecimal>> {
    if !text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E')) {
        return Ok(None);
    }
    check(text.len().saturating_sub("-0.".len()))?;
    // Most decimals are short, and the library's parser takes several allocations.
    if let Some((whole, fraction)) = text.split_once('.')
        && let (Ok(units), Ok(parts)) = (whole.parse::<u64>(), fraction.parse::<u32>())
        && fraction.len() < 10
        && !fraction.starts_with('+')
    {
        let unscaled = u128::from(units) * 10_u128.pow(fraction.len() as u32) + u128::from(parts);
        return Ok(Some(BigDecimal::new(unscaled.into(), fraction.len() as i64)));
    }
    text.parse().ok().map(bounded).transpose()
}

/// From big-endian two's complement, as Kafka Connect sends it.
pub(super) fn from_unscaled(bytes: &[u8], scale: i64) -> Result<BigDecimal> {
    // A byte holds 2.4 digits.
    check(bytes.len() * 12 / 5)?;
    bounded(BigDecimal::new(BigInt::from_signed_bytes_be(bytes), scale))
}

/// Rounds half up to the scale. `None` if more than `precision` digits remain.
pub(super) fn fit(decimal: BigDecimal, precision: usize, scale: i64) -> Option<BigDecimal> {
    let scale = scale.max(0);
    let fitted = if decimal.fractional_digit_count() == scale {
        decimal
    } else {
        decimal.with_scale_round(scale, RoundingMode::HalfUp)
    };
    (fitted.digits() as usize <= precision).then_some(fitted)
}

/// The quotient, cut off after `scale` digits. The divisor is not zero.
pub(super) fn divide(dividend: &BigDecimal, divisor: &BigDecimal, scale: i64) -> BigDecimal {
    let (divisor, divisor_scale) = divisor.as_bigint_and_scale();
    let (dividend, _) = dividend.with_scale(scale + divisor_scale).into_bigint_and_scale();
    BigDecimal::new(dividend / &*divisor, scale)
}

/// The spellings of Debezium's string mode, and Java's.
pub(super) fn non_finite(text: &str) -> Option<f64> {
    match text {
        "NAN" | "NaN" => Some(f64::NAN),
        "POSITIVE_INFINITY" | "Infinity" => Some(f64::INFINITY),
        "NEGATIVE_INFINITY" | "-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}
