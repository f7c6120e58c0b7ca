//! No expression panics, and a result is of the type that its expression names.

use fastrand::Rng;
use hbase_sink::expr::{Expression, Slots};

use super::expression_rows::{FIELDS, Row, declared_slots, rows};

/// Each ? stands for an expression.
const FORMS: &str = "(? + ?); (? - ?); (? * ?); (? / ?); (? % ?); -(?); (? < ?); (? AND ?); (NOT ?); (? IS TRUE); \
    (? IS DISTINCT FROM ?); (? IN (?, ?)); (? LIKE ?); (? LIKE ? ESCAPE 'a'); CASE ? WHEN ? THEN ? END; IF(?, ?, ?); \
    COALESCE(?, ?); NULLIF(?, ?); CAST(? AS INT); CAST(? AS DECIMAL(38, 30)); CAST(? AS DECIMAL(100, 50)); \
    CAST(? AS FLOAT); CAST(? AS TIMESTAMP_LTZ(9)); CAST(? AS TIMESTAMP(0)); CAST(? AS DATE); TRY_CAST(? AS TIME(3)); \
    CAST(? AS VARCHAR(2)); (? || ?); (?)[?]; (?).id; (? + INTERVAL '99999999999' DAY); (? - INTERVAL '1.5' SECOND); \
    CONCAT_WS(?, ?, ?); SUBSTRING(?, ?, ?); LEFT(?, ?); RIGHT(?, ?); LPAD(?, ? % 99, ?); TRIM(? FROM ?); REVERSE(?); \
    REPLACE(?, ?, ?); SPLIT_INDEX(?, ?, ?); REGEXP_EXTRACT(?, ?, ?); JSON_VALUE(?, ?); SHA1(?); HEX(?); HASH_CODE(?); \
    ABS(?); ROUND(?); ROUND(?, ?); FLOOR(?); CEIL(?); DATE_FORMAT(?, ?); TO_TIMESTAMP(?); TO_TIMESTAMP(?, ?); \
    TO_TIMESTAMP_LTZ(?, 0); FROM_UNIXTIME(?, ?); UNIX_TIMESTAMP(?, ?)";
const CONSTANTS: &str = "NULL; 0; -1; 3; -9223372036854775808; 0.5; 1e308; 99999999999999999999999999999999999999; \
    TRUE; ''; 'infinity'; 'NaN'; '$.b[-9]'; 'yyyyMMddHHmmssSSS'; 'y-M-d D E a X'; '999999999-99-2147483647'; '(é)|'; \
    meta.op";

fn one_of(random: &mut Rng, list: &'static str) -> &'static str {
    random.choice(list.split(';').collect::<Vec<_>>()).unwrap().trim()
}

fn expression(random: &mut Rng, depth: u32) -> String {
    match depth {
        0 if random.bool() => one_of(random, CONSTANTS).into(),
        0 => FIELDS[random.usize(..FIELDS.len())].0.into(),
        _ => one_of(random, FORMS).chars().fold(String::new(), |sql, c| {
            let depth = random.u32(..depth);
            sql + &if c == '?' { expression(random, depth) } else { c.into() }
        }),
    }
}

#[test]
fn random_expressions_give_a_mistake_a_bad_record_or_a_value_of_their_type() {
    let mut random = Rng::with_seed(7);
    let (rows, mut values) = (rows(&mut random, 20), 0);
    for round in 0..12_000 {
        let mut sql = expression(&mut random, 1 + round % 3);
        if round % 10 == 0 {
            sql.remove(sql.floor_char_boundary(random.usize(..sql.len())));
        }
        let mut slots = if round % 4 == 0 { Slots::default() } else { declared_slots() };
        let expression = match Expression::compile(&sql, &mut slots) {
            Ok(expression) => expression,
            Err(mistake) => {
                assert!(mistake.lines().count() == 3 && mistake.ends_with('^'), "{mistake}");
                continue;
            }
        };
        for json in random.choose_multiple(&rows, 4) {
            if let Ok((value, of_type)) = Row::new(&slots, json).evaluate(&expression) {
                values += usize::from(!value.is_null());
                let cast = value.clone().cast(&of_type).unwrap_or_else(|bad| panic!("{sql} of {json}: {bad}"));
                assert_eq!(std::mem::discriminant(&cast), std::mem::discriminant(&value), "{sql} of {json}");
            }
        }
    }
    assert!(values > 5000, "only {values} results were values");
}
