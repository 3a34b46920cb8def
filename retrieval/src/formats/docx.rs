//! A Word file's headings, paragraphs, lists and tables. Tracked changes are read as accepted.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
};

use docx_rs::{
    DocumentChild, Docx, HeaderChild, Name, Paragraph, ParagraphChild, ReadDocxOptions, RunChild, StructuredDataTag,
    StructuredDataTagChild, Styles, Table, TableCellContent, TableChild, TableRowChild,
};

use crate::{Unreadable, markdown};

const TITLE: &str = "Title";

pub fn to_markdown(bytes: &[u8]) -> Result<String, Unreadable> {
    let options = ReadDocxOptions::default().with_image_previews(false);
    let docx = docx_rs::read_docx_with_options(bytes, options).map_err(|cause| Unreadable::damaged("DOCX", cause))?;
    let is_title = |child: &DocumentChild| matches!(child, DocumentChild::Paragraph(it) if style(&docx.styles, it).is_some_and(|it| it.starts_with(TITLE)));
    let writer = Writer {
        docx: &docx,
        counted: RefCell::default(),
        open_lists: Cell::default(),
        title_levels: docx.document.children.iter().any(is_title).into(),
    };
    let block = |child: &DocumentChild| match child {
        DocumentChild::Paragraph(paragraph) => writer.paragraph(paragraph),
        DocumentChild::Table(table) => writer.table(table),
        DocumentChild::StructuredDataTag(field) => writer.field(field),
        _ => String::new(),
    };
    let mut blocks: Vec<_> = docx.document.children.iter().map(block).filter(|block| !block.is_empty()).collect();
    if has_draft_header(&docx) {
        // It goes below a title, but must not sink below the rows of a table.
        let place = usize::from(blocks.first().is_some_and(|first| !first.trim_start().starts_with('|')));
        blocks.insert(place, "DRAFT\n\n".into());
    }
    Ok(blocks.concat())
}

fn has_draft_header(docx: &Docx) -> bool {
    let section = &docx.document.section_property;
    let mut parts = section.header.iter().chain(&section.first_header).flat_map(|(_, header)| &header.children);
    parts.any(|part| matches!(part, HeaderChild::Paragraph(line) if line.raw_text().contains("DRAFT")))
}

/// A style's id is in the author's language, and its name is not.
fn style<'a>(styles: &'a Styles, paragraph: &Paragraph) -> Option<&'a Name> {
    let id = &paragraph.property.style.as_ref()?.val;
    styles.styles.iter().find(|style| style.style_id == *id).map(|style| &style.name)
}

/// The list's id, and the depth in it.
fn place_in_list(paragraph: &Paragraph) -> Option<(usize, usize)> {
    let own = paragraph.property.numbering_property.as_ref()?;
    Some((own.id.as_ref()?.id, own.level.as_ref().map_or(0, |level| level.val)))
}

struct Writer<'a> {
    docx: &'a Docx,
    /// The items so far, by list and depth.
    counted: RefCell<HashMap<usize, HashMap<usize, usize>>>,
    /// How many lists the last block stands in. An item may go one deeper, and any further would be taken for code.
    open_lists: Cell<usize>,
    /// 1 if the document has a title, under which its headings then stand.
    title_levels: usize,
}

impl Writer<'_> {
    fn paragraph(&self, paragraph: &Paragraph) -> String {
        let text = markdown::escaped(&self.inline(&paragraph.children));
        if text.trim().is_empty() {
            return String::new();
        }
        let name = style(&self.docx.styles, paragraph);
        let is_named = |start| name.is_some_and(|name| name.starts_with(start));
        let open_lists = self.open_lists.take();
        let item = |marker: &str| {
            let depth = place_in_list(paragraph).map_or(0, |(_, depth)| depth.min(open_lists));
            self.open_lists.set(depth + 1);
            format!("{}{marker} {}\n\n", "    ".repeat(depth), text.trim())
        };
        match name
            .and_then(|name| Some(name.get_heading_number()? + self.title_levels))
            .or(is_named(TITLE).then_some(1))
        {
            Some(level) => format!("{} {}\n\n", "#".repeat(level.clamp(1, 6)), markdown::one_line(&text)),
            None if let Some(number) = self.number(paragraph, is_named("List Number")) => item(&format!("{number}.")),
            None if paragraph.has_numbering || is_named("List") => item("-"),
            None => format!("{}\n\n", text.trim()),
        }
    }

    /// Its place in a numbered list, which a runbook's steps refer to.
    fn number(&self, paragraph: &Paragraph, is_styled_so: bool) -> Option<usize> {
        let (lists, place) = (&self.docx.numberings, place_in_list(paragraph));
        let is_numbered = |&(list, depth): &(usize, usize)| {
            let kind = lists.numberings.iter().find(|it| it.id == list).map(|it| it.abstract_num_id);
            let mut levels = lists.abstract_nums.iter().filter(|it| Some(it.id) == kind).flat_map(|it| &it.levels);
            levels.any(|level| level.level == depth && level.format.val == "decimal")
        };
        let mut counted = self.counted.borrow_mut();
        if let Some((list, depth)) = place {
            counted.entry(list).or_default().retain(|other, _| *other <= depth);
        }
        let (list, depth) = place.filter(is_numbered).or(is_styled_so.then_some((0, 0)))?;
        let count = counted.entry(list).or_default().entry(depth).or_default();
        *count += 1;
        Some(*count)
    }

    fn inline(&self, children: &[ParagraphChild]) -> String {
        let text = |child: &ParagraphChild| match child {
            ParagraphChild::Run(run) => characters(&run.children),
            ParagraphChild::Hyperlink(link) => self.inline(&link.children),
            ParagraphChild::StructuredDataTag(field) => self.field(field),
            tracked => Paragraph { children: vec![tracked.clone()], ..Paragraph::default() }.raw_text(),
        };
        children.iter().map(text).collect()
    }

    fn table(&self, table: &Table) -> String {
        let is_a_box = table.rows.iter().all(|TableChild::TableRow(row)| row.cells.len() == 1);
        let block = |content: &TableCellContent| match content {
            TableCellContent::Paragraph(paragraph) if is_a_box => self.paragraph(paragraph),
            TableCellContent::Paragraph(paragraph) => markdown::escaped(&self.inline(&paragraph.children)) + " ",
            TableCellContent::Table(table) => self.table(table),
            TableCellContent::StructuredDataTag(field) => self.field(field),
            TableCellContent::TableOfContents(_) => String::new(),
        };
        let text = |TableRowChild::TableCell(cell): &_| cell.children.iter().map(block).collect::<String>();
        let rows = table.rows.iter().map(|TableChild::TableRow(row)| row.cells.iter().map(text));
        if is_a_box {
            return rows.flatten().collect();
        }
        self.open_lists.set(0);
        super::table(&rows.map(|cells| cells.map(|text| super::cell(&text)).collect()).collect::<Vec<_>>())
    }

    /// A template's date picker, drop-down list or other part to fill in.
    fn field(&self, field: &StructuredDataTag) -> String {
        let part = |child: &StructuredDataTagChild| match child {
            StructuredDataTagChild::Run(run) => characters(&run.children),
            StructuredDataTagChild::Paragraph(paragraph) => self.paragraph(paragraph),
            StructuredDataTagChild::Table(table) => self.table(table),
            StructuredDataTagChild::StructuredDataTag(field) => self.field(field),
            _ => String::new(),
        };
        field.children.iter().map(part).collect()
    }
}

fn characters(run: &[RunChild]) -> String {
    let parts = run.iter().map(|child| match child {
        RunChild::Text(text) => text.text.as_str(),
        RunChild::Tab(_) => "\t",
        RunChild::Break(_) | RunChild::CarriageReturn(_) => "\n",
        _ => "",
    });
    parts.collect()
}
