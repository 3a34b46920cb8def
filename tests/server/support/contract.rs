//! Holds what the server sends against its published schemas.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use jsonschema::Validator;
use serde_json::{Value, json};

#[track_caller]
pub fn must_fit(schema: &str, value: &Value) {
    static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Validator>>>> = LazyLock::new(Mutex::default);
    let compile = || {
        let mut contract = countersign::web::contract::schemas();
        contract["$ref"] = json!(format!("#/$defs/{schema}"));
        Arc::new(jsonschema::validator_for(&contract).unwrap())
    };
    let validator = COMPILED.lock().unwrap().entry(schema.into()).or_insert_with(compile).clone();
    if let Err(fault) = validator.validate(value) {
        panic!("{value} is no {schema}: {fault}");
    }
}
