//! A text table with aligned columns.

use std::fmt;

use unicode_width::UnicodeWidthStr;

/// A table whose cells may be styled. The last cell of a row is never padded, so it can be long.
#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn with_header(header: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        Self {
            rows: vec![header.into_iter().map(|title| super::paint(super::BOLD, title)).collect()],
        }
    }

    pub fn add_row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }
}

fn get_display_width(cell: &str) -> usize {
    anstream::adapter::strip_str(cell).map(UnicodeWidthStr::width).sum()
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let column_count = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let get_column_width = |column| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell: &String| get_display_width(cell))
                .max()
        };
        let widths: Vec<_> = (0..column_count).filter_map(get_column_width).collect();
        for row in &self.rows {
            let padded_cells = row.iter().zip(&widths).map(|(cell, column_width)| {
                cell.clone() + &" ".repeat(column_width - get_display_width(cell) + 2)
            });
            writeln!(f, "{}", padded_cells.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}
