//! What the ledger needs of a store: transactions of plain SQL, in which entries can be added too.

use std::borrow::Cow;
use std::vec;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::error::StoreError;
use crate::store::bigint;
use crate::{Batch, NewRun, Saved};

pub(crate) trait Database {
    fn capacity(&self) -> Capacity;

    fn has_ledger(&self) -> Result<bool, StoreError>;

    /// Runs [`SCHEMA`](super::SCHEMA), unless this or another process has done so.
    fn create_ledger(&self) -> Result<(), StoreError>;

    /// Runs `work`, and commits if it succeeds.
    fn transact(
        &self,
        access: Access,
        work: &mut dyn FnMut(&mut dyn Transaction) -> Result<(), StoreError>,
    ) -> Result<(), StoreError>;

    /// See [`Ledger::seal`](super::Ledger::seal).
    fn seal(&self) -> Result<(), StoreError>;
}

/// How a store is best kept busy.
pub(crate) struct Capacity {
    /// How many transactions can go on at once.
    pub(crate) threads: usize,
    /// How many waiting jobs may share a transaction, and so the cost of its commit.
    pub(crate) jobs_per_transaction: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    /// Each statement may see a later state than the one before it.
    Read,
    Write,
}

pub(crate) trait Transaction {
    /// Runs one statement, whose parameters are written `?1`, `?2` and so on.
    fn query(&mut self, sql: &str, parameters: &[Field<'_>]) -> Result<Vec<Row>, StoreError>;

    /// The saved state of `run`, which is empty for a new run.
    fn saved(&mut self, run: &str) -> Result<Saved, StoreError>;

    /// Adds a batch to the journal, and begins the run there if need be.
    fn append(&mut self, run: &NewRun, batch: Batch) -> Result<(), StoreError>;

    fn query_one(
        &mut self,
        sql: &str,
        parameters: &[Field<'_>],
    ) -> Result<Option<Row>, StoreError> {
        Ok(self.query(sql, parameters)?.pop())
    }

    fn execute(&mut self, sql: &str, parameters: &[Field<'_>]) -> Result<(), StoreError> {
        self.query(sql, parameters).map(drop)
    }
}

/// A parameter or a column.
pub(crate) enum Field<'a> {
    Number(Option<i64>),
    Text(Option<Cow<'a, str>>),
}

impl Field<'_> {
    /// The name that a variant has in JSON, which is how it is stored too.
    pub(super) fn name_of(variant: impl Serialize) -> Self {
        Self::Text(json!(variant).as_str().map(|name| name.to_owned().into()))
    }
}

impl From<u64> for Field<'_> {
    fn from(number: u64) -> Self {
        Self::Number(Some(bigint(number)))
    }
}

impl From<bool> for Field<'_> {
    fn from(flag: bool) -> Self {
        Self::Number(Some(flag.into()))
    }
}

impl<'a> From<&'a str> for Field<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text.into()))
    }
}

impl<'a> From<&'a String> for Field<'a> {
    fn from(text: &'a String) -> Self {
        text.as_str().into()
    }
}

impl<'a> From<&'a Option<String>> for Field<'a> {
    fn from(text: &'a Option<String>) -> Self {
        Self::Text(text.as_deref().map(Cow::from))
    }
}

/// The columns of one row. Each method takes the next one.
pub(crate) struct Row(vec::IntoIter<Field<'static>>);

impl From<Vec<Field<'static>>> for Row {
    fn from(fields: Vec<Field<'static>>) -> Self {
        Self(fields.into_iter())
    }
}

impl Row {
    pub(super) fn optional_number(&mut self) -> Option<u64> {
        match self.0.next()? {
            Field::Number(number) => number?.try_into().ok(),
            Field::Text(_) => None,
        }
    }

    pub(super) fn optional_text(&mut self) -> Option<String> {
        match self.0.next()? {
            Field::Text(text) => text.map(Cow::into_owned),
            Field::Number(_) => None,
        }
    }

    pub(super) fn number(&mut self) -> Result<u64, StoreError> {
        self.optional_number().ok_or_else(|| StoreError::Other("a number is missing".into()))
    }

    pub(super) fn text(&mut self) -> Result<String, StoreError> {
        self.optional_text().ok_or_else(|| StoreError::Other("a text is missing".into()))
    }

    /// The variant that was stored by [`Field::name_of`].
    pub(super) fn variant<T: DeserializeOwned>(&mut self) -> Result<T, StoreError> {
        Ok(serde_json::from_value(Value::String(self.text()?))?)
    }
}
