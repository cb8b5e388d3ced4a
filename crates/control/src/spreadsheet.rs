//! CSV that is safe to open. Names, reasons and commands come from users, and a spreadsheet runs a cell that looks like
//! a formula.

use csv::{QuoteStyle, WriterBuilder};
use keelward_authority::{Error, Result};

/// What a formula can begin with. In some languages, the full-width forms count too.
const FORMULA_MARKS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Rows of cells as CSV, with a line break after each.
pub fn to_csv<Row: IntoIterator<Item: AsRef<str>>>(rows: impl IntoIterator<Item = Row>) -> Result<String> {
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(|cell| as_text(cell.as_ref()))).map_err(Error::internal)?;
    }
    String::from_utf8(writer.into_inner().map_err(Error::internal)?).map_err(Error::internal)
}

/// An apostrophe makes a cell text. Control characters are written out, as they are for a terminal.
fn as_text(cell: &str) -> String {
    let mut text = String::with_capacity(cell.len());
    if cell.trim_start().starts_with(FORMULA_MARKS) {
        text.push('\'');
    }
    for character in cell.chars() {
        if character.is_control() {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::to_csv;

    #[test]
    fn no_cell_is_a_formula_or_leaves_its_row() {
        let cases = [
            ("=1+1", r#""'=1+1""#),
            ("  @SUM(A1)", r#""'  @SUM(A1)""#),
            ("\t-2+3", r#""'\t-2+3""#),
            ("＝1", r#""'＝1""#),
            ("a,\"b\"\n=c", r#""a,""b""\n=c""#),
            ("ana@x.example", r#""ana@x.example""#),
            ("42", "42"),
        ];
        check_each(cases, |(cell, written)| assert_eq!(to_csv([[cell]]).unwrap(), format!("{written}\n")));
    }
}
