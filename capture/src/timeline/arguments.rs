//! The named values that a viewer shows of a slice. There are several for each draw, so the usual ones are
//! only borrowed.

use crate::model::Statistics;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use std::borrow::Cow;
use std::rc::Rc;

pub enum Argument<'a> {
    Number(u64),
    Text(&'a str),
    Statistics(Statistics<'a>),
    /// Many slices have this same value, which is built once.
    Shared(Rc<Value>),
    List(Vec<Argument<'a>>),
    Other(Value),
}

#[derive(Default)]
pub struct Arguments<'a>(Vec<(Cow<'a, str>, Argument<'a>)>);

impl<'a> Arguments<'a> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    /// The name must be new.
    #[inline]
    pub fn add(&mut self, name: impl Into<Cow<'a, str>>, argument: Argument<'a>) {
        self.0.push((name.into(), argument));
    }

    /// These take the place of any with the same names.
    pub fn add_all(&mut self, fields: Map<String, Value>) {
        self.0.retain(|(name, _)| !fields.contains_key(&**name));
        for (name, value) in fields {
            self.add(name, Argument::Other(value));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Argument<'a>)> {
        self.0.iter().map(|(name, argument)| (&**name, argument))
    }
}

impl Serialize for Arguments<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl Serialize for Argument<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => number.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Statistics(statistics) => serializer.collect_map(
                statistics
                    .iter()
                    .map(|(counter, value)| (counter.key(), value)),
            ),
            Self::Shared(value) => Value::serialize(value, serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Other(value) => value.serialize(serializer),
        }
    }
}
