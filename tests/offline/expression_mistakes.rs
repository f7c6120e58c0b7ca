//! What loading says about a wrong expression, and where it points.

use hbase_sink::expr::Expression;

use super::expression_rows::declared_slots;

/// The message, the line of SQL and the carets.
fn shown(sql: &str) -> [String; 3] {
    let error = Expression::compile(sql, &mut declared_slots()).expect_err(sql);
    error.split('\n').map(str::to_owned).collect::<Vec<_>>().try_into().expect(&error)
}

#[test]
fn carets_are_under_the_place() {
    // The place is between « and ».
    for (marked, expected) in [
        ("CONCAT('é', «MD6»(s))", "Did you mean MD5?"),
        ("1 + «LPAD(s, (2))»", "does not take 2 argument(s). It takes 3"),
        ("CONCAT(s «u»)", "not valid SQL"),
        ("CONCAT(s,«»", "not valid SQL"),
        ("s || «'»open", "not valid SQL"),
        ("s = «\"a\"»", "is ambiguous"),
        ("i + «s»", "+ needs a number, and this is STRING"),
        ("«CAST(CAST(i AS INT) AS STRING)» * 2", "needs a number"),
        ("ABS(«(s || UPPER(u))»)", "ABS needs a number"),
        ("p AND «ts»", "needs a BOOLEAN"),
        ("p OR «ts > 5»", "cannot compare TIMESTAMP(3) with INT"),
        ("DATE_FORMAT(«b», 'yyyy')", "needs a timestamp"),
        ("DATE_FORMAT(ts, «'YYYY-MM'»)", "The year is y"),
        ("TO_TIMESTAMP(s, «'yyyy-MM-ddTHH'»)", "\"T\" is not supported"),
        ("TO_TIMESTAMP_LTZ(b, «6»)", "use 0 for seconds"),
        ("REGEXP_EXTRACT(s, «'a(?=b)'», 0)", "look-around"),
        ("REGEXP_EXTRACT(s, «'a*+'», 0)", "possessive"),
        ("s LIKE «'a!b'» ESCAPE '!'", "must be followed by"),
        ("JSON_VALUE(s, «'$.a[*]'»)", "cannot go on with \"[*]\""),
        ("CAST(s AS «NUMBER(3, 1)»)", "unknown type"),
        ("CAST(«'x'» AS INT)", "does not fit INT"),
        ("dt = DATE «'2024-02-30'»", "no valid DATE"),
        ("ts + INTERVAL «'1'» MONTH", "SECOND, MINUTE, HOUR or DAY"),
        ("«b» + INTERVAL '1' DAY", "needs a date"),
        ("r.«ID»", "has no such member"),
        ("s.«a»", "use JSON_VALUE"),
        ("a[«0»]", "start at 1"),
        ("meta.«key»", "`meta` has no"),
        ("b - «UNIX_TIMESTAMP()»", "on a replay"),
        ("ts < «CURRENT_TIMESTAMP»", "on a replay"),
        ("(«i ^ 2») > 0", "not supported"),
    ] {
        let (before, rest) = marked.split_once('«').unwrap();
        let width = rest.split_once('»').unwrap().0.chars().count().max(1);
        let sql = marked.replace(['«', '»'], "");
        let [message, line, carets] = shown(&sql);
        assert!(message.contains(expected), "{sql}: {message}");
        assert_eq!((line, carets), (sql, " ".repeat(before.chars().count()) + &"^".repeat(width)));
    }
}

#[test]
fn only_a_window_of_the_offending_line_is_shown() {
    assert_eq!(shown("CONCAT(s,\r\n\t'\x1b', NOPE(s),\n u)")[1..], [r"\t'\u{1b}', NOPE(s),", "            ^^^^"]);

    let [_, line, carets] = shown(&format!("CONCAT({0}NOPE(s), {0}s)", "s, ".repeat(200)));
    assert!(line.starts_with("...") && line.ends_with("...") && line.len() < 90, "{line}");
    assert_eq!(&line[carets.find('^').unwrap()..carets.len()], "NOPE");
}

#[test]
fn depth_is_limited_but_width_is_not() {
    for sql in [
        format!("i{}", "+i".repeat(300)),
        format!("i{} ILIKE 'x'", "+i".repeat(8000)),
        format!("o{}", ".a".repeat(300)),
        format!("{}i{}", "(".repeat(300), ")".repeat(300)),
    ] {
        assert_eq!(shown(&sql)[0], "the expression nests too deeply");
    }
    assert!(shown(&format!("i{} ILIKE 'x'", "+i".repeat(740)))[0].contains("not supported"));
    for sql in [format!("CASE i {} END", "WHEN 1 THEN -i + 2 ".repeat(800)), format!("i IN ({}0)", "-1, ".repeat(4000))]
    {
        Expression::compile(&sql, &mut declared_slots()).unwrap();
    }
}
