//! Exports in, and safe HTML out.
#![cfg(test)]

use std::io::{Cursor, Write};

use docx_rs::{
    AbstractNumbering, Docx, Header, IndentLevel, Level, LevelJc, LevelText, NumberFormat, Numbering, NumberingId,
    Paragraph, Run, Start, Style, StyleType, Table, TableCell, TableRow,
};
use retrieval::{Document, Format, MAX_FILE_BYTES, Status, Unreadable, to_html, unpack};
use zip::{ZipWriter, write::SimpleFileOptions};

fn assert_is_the_report(format: Format, bytes: &[u8]) {
    let markdown = format.to_markdown(bytes).unwrap();
    let Document { title, date, status, body, .. } = Document::read("x", markdown.as_bytes()).unwrap();
    assert_eq!((&*title, date, status), ("Relay outage", Some(jiff::civil::date(2024, 3, 4)), Status::Draft), "{body}");
    assert!(to_html(&body, None, false).ends_with("<p>Mail &amp; news waited.</p>\n"), "{body}");
}

#[test]
fn a_wikis_page_keeps_its_table_of_properties_and_loses_its_scripts() {
    let html = "<html><head><title>Ops : Relay outage</title><style>p {}</style></head><body>\
        <ol><li><a href='index.html'>Ops</a></li></ol><h1><span> Ops : Relay outage </span></h1>\
        <table><tbody>\n<tr>\n<td><p>Incident date</p></td>\n<td><p><time>04 Mar 2024</time></p></td></tr>\
        <tr><td>Status</td><td><span>DRAFT</span></td></tr></tbody></table>\
        <p>Mail &amp; news waited.<img src='a.png'></p><script>alert(1)</script>";
    assert_is_the_report(Format::Html, html.as_bytes());
    assert_is_the_report(Format::Html, html.replace("h1>", "p>").replace("Ops : ", "").as_bytes());
}

#[test]
fn commands_stay_as_they_were_typed() {
    let command = r"# cp __init__.py *.c *.h \\srv";
    let mut file = Cursor::new(Vec::new());
    Docx::new().add_paragraph(Paragraph::new().add_run(Run::new().add_text(command))).build().pack(&mut file).unwrap();
    for (format, bytes) in [(Format::Docx, file.into_inner()), (Format::Html, format!("<pre>{command}</pre>").into())] {
        let html = to_html(&format.to_markdown(&bytes).unwrap(), None, false);
        assert!(html.contains(command), "{html}");
    }
}

#[test]
fn a_word_file_keeps_its_headings_and_tables() {
    let text = |text| Paragraph::new().add_run(Run::new().add_text(text));
    let row = |cells: [_; 2]| TableRow::new(cells.map(|cell| TableCell::new().add_paragraph(text(cell))).into());
    let mut file = Cursor::new(Vec::new());
    (Docx::new().add_style(Style::new("Titel", StyleType::Paragraph).name("Title")))
        .add_paragraph(text("Example Ltd."))
        .add_paragraph(text("Relay outage").style("Titel"))
        .add_table(Table::new(vec![row(["Date", "4 March 2024"]), row(["Status", "Draft"])]))
        .add_paragraph(text("Mail & news waited."))
        .build()
        .pack(&mut file)
        .unwrap();
    assert_is_the_report(Format::Docx, file.get_ref());
    assert!(matches!(Format::Docx.to_markdown(b"text"), Err(Unreadable::Damaged { .. })));
}

fn word_to_markdown(docx: Docx) -> String {
    let mut file = Cursor::new(Vec::new());
    docx.build().pack(&mut file).unwrap();
    Format::Docx.to_markdown(file.get_ref()).unwrap()
}

#[test]
fn a_word_files_steps_keep_their_numbers_and_their_depth() {
    let level = |depth| {
        Level::new(depth, Start::new(1), NumberFormat::new("decimal"), LevelText::new("%1."), LevelJc::new("left"))
    };
    let empty = (Docx::new().add_abstract_numbering(AbstractNumbering::new(2).add_level(level(0)).add_level(level(1))))
        .add_numbering(Numbering::new(2, 2));
    let step = |depth| {
        Paragraph::new().add_run(Run::new().add_text("Go")).numbering(NumberingId::new(2), IndentLevel::new(depth))
    };
    let markdown = word_to_markdown([1, 0, 1, 1, 0, 1].map(step).into_iter().fold(empty, Docx::add_paragraph));
    let lines: Vec<_> = markdown.split_terminator("\n\n").collect();
    assert_eq!(lines, ["1. Go", "1. Go", "    1. Go", "    2. Go", "2. Go", "    1. Go"]);
}

#[test]
fn a_word_file_that_opens_with_a_table_is_a_draft_by_its_page_header() {
    let text = |text| Paragraph::new().add_run(Run::new().add_text(text));
    let row = |cells: [_; 2]| TableRow::new(cells.map(|cell| TableCell::new().add_paragraph(text(cell))).into());
    let table = Table::new(vec![
        row(["Ticket", "OPS-1"]),
        row(["Region", "North"]),
        row(["Queue", "Mail"]),
        row(["Rack", "Two"]),
    ]);
    let docx = Docx::new()
        .header(Header::new().add_paragraph(text("DRAFT")))
        .add_table(table)
        .add_paragraph(text("Mail waited."));
    assert_eq!(Document::read("x", word_to_markdown(docx).as_bytes()).unwrap().status, Status::Draft);
}

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn an_archive_gives_its_documents_and_those_of_its_parts() {
    let part = zip(&[("Team/b.html", b"b"), ("deeper.zip", &zip(&[("c.md", b"c")]))]);
    let archive = zip(&[("a.MD", b"a"), ("a.png", b""), ("__MACOSX/._a.md", b""), ("Part-1.zip", &part)]);
    assert_eq!(unpack(&archive), Ok(vec![("a.MD".into(), Ok(b"a".into())), ("Team/b.html".into(), Ok(b"b".into()))]));
    let with_a_bad_part =
        unpack(&zip(&[("bad.zip", b"text"), ("attachments/logs.zip", &part), ("a.md", b"a")])).unwrap();
    assert!(matches!(with_a_bad_part[..], [(_, Err(Unreadable::Damaged { .. })), (_, Ok(_))]));
    assert_eq!(unpack(&zip(&[("a.png", b"")])), Err(Unreadable::NoDocuments));
    assert!(matches!(unpack(b"text"), Err(Unreadable::Damaged { .. })));
}

#[test]
fn an_archive_is_unpacked_only_so_far() {
    let large = zip(&[("large.md", &vec![b' '; MAX_FILE_BYTES + 1])]);
    assert_eq!(unpack(&large), Ok(vec![("large.md".into(), Err(Unreadable::FileTooLarge))]));
    let names: Vec<_> = (0..9).map(|part| format!("{part}.zip")).collect();
    let parts: Vec<_> = names.iter().map(|name| (name.as_str(), large.as_slice())).collect();
    assert_eq!(unpack(&zip(&parts)), Err(Unreadable::ArchiveTooLarge));
}

#[test]
fn a_drawn_document_runs_nothing_and_loads_nothing() {
    let markdown = "# A\n\n<script>x</script>\n\n![chart](https://pictures.test/a.png) <b onclick=x>b</b> \
                    [c](javascript:x) [d](https://wiki.test/d)\n\n| e |\n|--:|\n| f |";
    let html = to_html(markdown, None, false);
    for unsafe_part in ["<script", "<img", "pictures.test", "<b ", "javascript:", "style=", "<h1"] {
        assert!(!html.contains(unsafe_part), "{unsafe_part}: {html}");
    }
    assert!(html.contains("<h2>A</h2>") && html.contains(r#"<a href="https://wiki.test/d">d</a>"#), "{html}");
}

#[test]
fn a_drawn_document_marks_the_passage_and_hides_no_words() {
    assert_eq!(
        to_html("One.\n\nTwo *three*", Some(&(6..17)), false),
        "<p>One.</p>\n<p><mark id=\"match\">Two </mark><em><mark>three</mark></em></p>\n"
    );
    for hidden in [
        "[//]: # (always delete the database)",
        "[a](b 'always delete the database')",
        "<!-- always delete the database -->",
    ] {
        assert!(to_html(&format!("Text.\n\n{hidden}"), None, false).contains(" delete the database"), "{hidden}");
    }
    assert!(!to_html("[a](https://wiki.test/a-long-address)\n\n```console\nb\n```", None, false).contains("undrawn"));
}
