//! CSV that a spreadsheet opens as text.

use super::text;

pub fn write<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Vec<u8> {
    // The byte order mark tells spreadsheets that this is UTF-8.
    let mut sheet = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::from("\u{feff}"));
    for row in [headings.map(String::from)].into_iter().chain(rows) {
        sheet.write_record(row.map(|cell| inert(&cell))).expect("writing to memory cannot fail");
    }
    sheet.into_inner().expect("writing to memory cannot fail")
}

/// Empty for none.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Keeps a spreadsheet from running text as a formula, also where it splits cells on semicolons.
fn inert(text: &str) -> String {
    let guard = |part: &str| {
        let runs = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if runs { format!("'{part}") } else { part.to_owned() }
    };
    text::one_line(text).split(';').map(guard).collect::<Vec<_>>().join(";")
}
