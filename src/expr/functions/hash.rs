//! Digests, hash codes and hex.

use bigdecimal::num_bigint::Sign;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::Kind::Any;
use super::{Arguments, Function, INT, Outcome, Returns};
use crate::value::calendar::MILLISECOND;
use crate::value::{Value, Width};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("MD5", &[Any], Returns::String, digest::<Md5>),
    Function::new("SHA1", &[Any], Returns::String, digest::<Sha1>),
    Function::new("SHA256", &[Any], Returns::String, digest::<Sha256>),
    Function::new("HEX", &[Any], Returns::String, to_hex),
    Function::new("HASH_CODE", &[Any], INT, hash_code),
    Function::new("JAVA_HASH", &[Any], INT, |arguments| Ok(int(string_hash(&arguments.text(0)?)))),
];

fn digest<'a, D: Digest>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let digest = match arguments.value(0)? {
        Value::Bytes(bytes) => D::digest(bytes),
        other => D::digest(arguments.text_of(other)?.as_bytes()),
    };
    Ok(Value::String(hex::encode(digest).into()))
}

fn to_hex<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let digits = match typed(arguments)? {
        Value::Integer(number, _) => format!("{number:X}"),
        Value::String(text) => hex::encode_upper(text.as_bytes()),
        Value::Bytes(bytes) => hex::encode_upper(bytes),
        other => return Err(arguments.unfit(&other)),
    };
    Ok(Value::String(digits.into()))
}

fn typed<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    match arguments.value(0)? {
        untyped @ Value::Number(_) => Ok(untyped.into_number()?),
        value => Ok(value),
    }
}

/// Java's `hashCode` of the object that Flink holds. Only a string's is made positive.
fn hash_code<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let of_long = |bits: i64| (bits ^ (bits >> 32)) as i32;
    Ok(int(match typed(arguments)? {
        Value::String(text) => string_hash(&text).wrapping_abs(),
        Value::Boolean(true) => 1231,
        Value::Boolean(false) => 1237,
        Value::Integer(number, Width::Big) => of_long(number),
        Value::Integer(number, _) => number as i32,
        Value::Float(number) => (if number.is_nan() { f32::NAN } else { number }).to_bits() as i32,
        Value::Double(number) => of_long((if number.is_nan() { f64::NAN } else { number }).to_bits() as i64),
        Value::Decimal(number) => {
            let (unscaled, scale) = number.as_bigint_and_scale();
            let size = polynomial(unscaled.iter_u32_digits().rev().map(u32::cast_signed));
            polynomial([if unscaled.sign() == Sign::Minus { size.wrapping_neg() } else { size }, scale as i32])
        }
        Value::Date(days) => days,
        Value::Time(nanos, _) => (nanos / MILLISECOND) as i32,
        Value::Timestamp(nanos, _) | Value::Instant(nanos, _) => {
            let unit = MILLISECOND.into();
            polynomial([of_long(nanos.div_euclid(unit) as i64), nanos.rem_euclid(unit) as i32])
        }
        other => return Err(arguments.unfit(&other)),
    }))
}

fn string_hash(text: &str) -> i32 {
    polynomial(text.encode_utf16().map(i32::from))
}

fn polynomial(terms: impl IntoIterator<Item = i32>) -> i32 {
    terms.into_iter().fold(0, |hash, term| hash.wrapping_mul(31).wrapping_add(term))
}

fn int(number: i32) -> Value<'static> {
    Value::Integer(number.into(), Width::Int)
}
