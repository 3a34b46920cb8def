//! Reading queries and scoring their results.

use jiff::civil::date;
use retrieval::evaluation::{Query, Scores};

#[test]
fn only_the_top_three_are_found_but_a_forbidden_document_counts_at_any_rank() {
    let queries = Query::parse_lines(
        r#"{"id": "1", "text": "", "relevant": ["a", "d"], "must_not_cite": ["e"]}
           {"id": "2", "text": "", "relevant": ["d"]}

           {"id": "3", "text": "", "relevant": [], "kind": "near"}
           {"id": "4", "text": "", "source": "ignored"}"#,
    )
    .unwrap();
    let mut scores = Scores::default();
    queries.iter().for_each(|query| scores.add(query, &["a", "b", "c", "d", "e"]));
    scores.add(&queries[2], &[""; 0]);
    let table = "\
Queries with a right document in the top 3     1 of 2     50.0%
Relevant documents in the top 3                1 of 3     33.3%
Silent when nothing applies (near)             1 of 2     50.0%
Queries that cite a forbidden document         1 of 1    100.0%
Not scored, for want of a \"relevant\" list: 1
";
    assert_eq!(scores.to_string(), table);
}

#[test]
fn a_query_knows_documents_up_to_its_day_and_undated_ones() {
    for as_of in ["2025-05-02", "2025-05-01T23:00:00-02:00"] {
        let query = &Query::parse_lines(&format!(r#"{{"id": "1", "text": "", "as_of": "{as_of}"}}"#)).unwrap()[0];
        let dates = [Some(date(2025, 5, 2)), Some(date(2025, 5, 3)), None];
        assert_eq!(dates.map(|date| query.knows(date)), [true, false, true]);
    }
}

#[test]
fn a_bad_row_is_named_by_its_line() {
    let error = Query::parse_lines("\u{feff}{\"id\": \"1\", \"text\": \"\"}\r\n\r\n{\"id\": \"2\"}").unwrap_err();
    assert_eq!(error.line, 3);
}
