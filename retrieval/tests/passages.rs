//! How a document is split.

use retrieval::passages;

#[test]
fn passages_are_verbatim_bounded_and_leave_nothing_out() {
    let parts = ["# A\n", "## B\n\n", "word ", "End. ", "\n", "\n\n", "```\n", "é", "障害", "> # C\n", "D\n---\n"];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let body: String = (0..60).map(|_| parts[rng.usize(..parts.len())].repeat(1 << rng.u8(..10))).collect();
        let mut rest = body.as_str();
        for passage in passages("Title", &body) {
            assert!((1..=800).contains(&passage.text.chars().count()));
            rest = rest.trim_start().strip_prefix(&passage.text).unwrap();
        }
        assert_eq!(rest.trim(), "");
    }
}

#[test]
fn a_cut_falls_before_a_heading_and_never_before_a_comment_in_code() {
    let filler = "Some words. ".repeat(40);
    let body = format!("{filler}\n\n## Fix\n\n```\n# as root\n```\n\n{filler}\n\n{filler}");
    let passages = passages("Disk full", &body);
    let headings: Vec<_> = passages.iter().map(|passage| passage.heading.as_str()).collect();
    assert_eq!(headings, ["Disk full", "Fix", "Fix"]);
    assert!(passages[1].text.starts_with("## Fix\n\n```\n# as root"));
}

#[test]
fn the_embedded_text_has_the_title_and_no_markup() {
    let body = "## Fix\n\n- Run `df`, see [the **wiki**](https://wiki.test/a).\n\n<!-- a\nhint -->\n<p>Done</p>";
    let embedded = passages("Disk full", body)[0].embedded_text("Disk full");
    assert_eq!(embedded, "Disk full. Fix Run df, see the wiki. Done");
}
