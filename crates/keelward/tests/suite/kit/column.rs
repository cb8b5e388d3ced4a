//! Reading JSON answers.

use serde_json::Value;

/// The value at a JSON pointer, such as `/metadata/name`, in each item of a list, as text. An item that has nothing
/// there is left out.
pub fn column(list: &Value, pointer: &str) -> Vec<String> {
    let Some(items) = list.as_array() else { panic!("not a list: {list}") };
    let mut texts = Vec::new();
    for item in items {
        match item.pointer(pointer) {
            Some(Value::String(text)) => texts.push(text.clone()),
            Some(other) => texts.push(other.to_string()),
            None => {}
        }
    }
    texts
}
