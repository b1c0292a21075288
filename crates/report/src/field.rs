//! A row of a field table: what each command calls the field, and how its value is found.

/// `F` is a function from a record to a [`Cell`](crate::cell::Cell).
#[derive(Clone, Copy)]
pub struct Field<F> {
    pub names: Names,
    pub value: F,
}

#[derive(Clone, Copy, Debug)]
pub struct Names {
    /// Its name in a listing, unique in its table.
    pub key: &'static str,
    /// Its names in `--Format` of `squeue` or `sinfo`, with blanks between them.
    pub long: &'static str,
    /// Its letter in `--format`.
    pub letter: Option<char>,
    pub heading: &'static str,
    /// What such a column shows for an unset value.
    pub unset: &'static str,
    /// Its names in `sacct`, with blanks between them. Each is also the heading of its column.
    pub accounted: &'static str,
    /// Its width in `sacct`; negative where the text is on the left.
    pub width: i8,
}

impl<F: Copy> Field<F> {
    pub const fn new(key: &'static str, value: F) -> Self {
        Field {
            names: Names { key, long: "", letter: None, heading: "", unset: "(null)", accounted: "", width: 0 },
            value,
        }
    }

    /// Makes it a column of `squeue` or `sinfo`, named by its key.
    pub const fn column(mut self, heading: &'static str) -> Self {
        self.names.heading = heading;
        self.named(self.names.key)
    }

    /// Names the column otherwise than by its key.
    pub const fn named(mut self, long: &'static str) -> Self {
        self.names.long = long;
        self
    }

    pub const fn letter(mut self, letter: char) -> Self {
        self.names.letter = Some(letter);
        self
    }

    pub const fn unset(mut self, text: &'static str) -> Self {
        self.names.unset = text;
        self
    }

    /// Makes it a column of `sacct`, named by its key.
    pub const fn sacct(self, width: i8) -> Self {
        self.sacct_as(self.names.key, width)
    }

    pub const fn sacct_as(mut self, names: &'static str, width: i8) -> Self {
        self.names.accounted = names;
        self.names.width = width;
        self
    }
}

/// The names of a table's fields, for a command to choose from.
pub fn names<F: 'static>(table: impl IntoIterator<Item = &'static Field<F>>) -> Vec<&'static Names> {
    table.into_iter().map(|field| &field.names).collect()
}
