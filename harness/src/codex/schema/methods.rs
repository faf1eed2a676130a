//! The methods that a schema defines, each with its params and its result.

use codex_projection::surface::Direction;

use super::{Schema, referenced};
use crate::protocol::IRREGULAR_RESULTS;

/// One method of a schema.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MethodSchema {
    /// Who sends it.
    pub direction: Direction,
    /// Its name on the wire.
    pub name: String,
    /// The definition of its params.
    pub params: Option<String>,
    /// The definition of its result.
    pub result: Option<String>,
    /// The pointer to the schema of its whole frame.
    pub(super) pointer: String,
}

impl Schema {
    /// Every method, by direction and then by name.
    pub fn methods(&self) -> Vec<MethodSchema> {
        use Direction::*;
        let mut methods = Vec::new();
        for direction in [ClientRequest, ClientNotification, ServerRequest, ServerNotification] {
            let Some((pointer, union)) = self.definition(&format!("{direction:?}")) else {
                continue;
            };
            for (index, variant) in union["oneOf"].as_array().into_iter().flatten().enumerate() {
                let Some(name) = variant["properties"]["method"]["enum"][0].as_str() else {
                    continue;
                };
                let params = &variant["properties"]["params"];
                let params = referenced(params).or_else(|| referenced(&params["anyOf"][0]));
                let irregular = IRREGULAR_RESULTS.iter().find(|(method, _)| *method == name);
                let regular = || Some(format!("{}Response", params?.strip_suffix("Params")?));
                let result = irregular.map(|(_, result)| (*result).to_owned()).or_else(regular);
                methods.push(MethodSchema {
                    direction,
                    name: name.to_owned(),
                    params: params.map(str::to_owned),
                    result: result.filter(|result| self.definition(result).is_some()),
                    pointer: format!("{pointer}/oneOf/{index}"),
                });
            }
        }
        methods.sort();
        methods
    }
}
