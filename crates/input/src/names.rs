//! What a column's name suggests about it.

use std::collections::HashSet;

/// What people are called.
const PEOPLE: [&str; 16] = [
    "visitor",
    "user",
    "customer",
    "member",
    "person",
    "subscriber",
    "player",
    "patient",
    "actor",
    "shopper",
    "buyer",
    "cust",
    "student",
    "listener",
    "viewer",
    "distinct",
];
/// What stands for a person less exactly.
const STAND_INS: [&str; 9] = [
    "account",
    "client",
    "profile",
    "anonymous",
    "cookie",
    "device",
    "contact",
    "household",
    "session",
];
/// Last words that make any name an ID's.
const ID_WORDS: [&str; 18] = [
    "id", "ids", "uid", "uuid", "guid", "code", "sku", "zip", "zipcode", "postcode", "phone",
    "version", "ip", "isbn", "ean", "upc", "imei", "msisdn",
];
/// Last words that do so after another word.
const ID_ENDINGS: [&str; 8] = ["no", "nr", "num", "number", "key", "hash", "ref", "login"];
const TIME_WORDS: [&str; 9] =
    ["ts", "time", "timestamp", "datetime", "date", "day", "dt", "epoch", "tstamp"];
/// Times that are about something other than the row's event.
const OTHER_TIMES: [&str; 12] = [
    "updated",
    "modified",
    "deleted",
    "expires",
    "expiry",
    "due",
    "signup",
    "registered",
    "first",
    "last",
    "end",
    "loaded",
];

/// The form in which names are compared.
pub fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

/// `names`, with `_2` and so on after any that repeats an earlier one.
pub fn unique(names: Vec<String>) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().map(|name| fold(name)).collect();
    let mut seen = HashSet::new();
    let rename = |name: String| {
        if seen.insert(fold(&name)) {
            return name;
        }
        let mut numbered = (2..).map(|number| format!("{name}_{number}"));
        numbered.find(|numbered| taken.insert(fold(numbered))).unwrap_or_default()
    };
    names.into_iter().map(rename).collect()
}

/// The lower-case words of `CustomerID`, `customer_id` or `customerid`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for letter in name.chars() {
        spaced.extend((after_lower && letter.is_uppercase()).then_some(' '));
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
        after_lower = letter.is_lowercase();
    }
    let mut words: Vec<String> = spaced.split_whitespace().map(str::to_lowercase).collect();
    if let Some(last) = words.last_mut()
        && let Some(owner) = last.strip_suffix("id")
        && (PEOPLE.contains(&owner) || STAND_INS.contains(&owner))
    {
        last.truncate(last.len() - 2);
        words.push("id".into());
    }
    words
}

fn has_any(words: &[String], list: &[&str]) -> bool {
    words.iter().any(|word| list.contains(&word.as_str()))
}

pub fn is_id(name: &str) -> bool {
    match words(name).as_slice() {
        [] => false,
        [only] => ID_WORDS.contains(&only.as_str()) || PEOPLE.contains(&only.as_str()),
        [.., last] => ID_WORDS.contains(&last.as_str()) || ID_ENDINGS.contains(&last.as_str()),
    }
}

/// The key and the time column of rows that have their types already, where the names tell.
pub fn guess_roles(schema: &arrow::datatypes::Schema) -> (Option<String>, Option<String>) {
    use arrow::datatypes::DataType::{Boolean, Date32, Date64, Timestamp};
    // Of equals the last is the greatest, and the first is wanted.
    let columns = || schema.fields().iter().rev().map(|field| (field.name(), field.data_type()));
    let keys = columns().filter(|(_, kind)| !kind.is_temporal() && **kind != Boolean);
    let keys = keys.filter_map(|(name, _)| Some((key_rank(name)?, name)));
    let times = columns().filter(|(_, kind)| matches!(kind, Timestamp(..) | Date32 | Date64));
    let times = times.filter_map(|(name, _)| Some((time_rank(name)?, name)));
    let best = |ranked: Option<(u8, &String)>| ranked.map(|(_, name)| name.clone());
    (best(keys.max_by_key(|it| it.0)), best(times.max_by_key(|it| it.0)))
}

/// How much a name looks like a person's ID, if at all.
pub fn key_rank(name: &str) -> Option<u8> {
    let words = words(name);
    let last = words.last()?.as_str();
    let identifies = ["id", "uid", "uuid", "guid"].contains(&last)
        || (words.len() > 1 && (ID_ENDINGS.contains(&last) || last == "code"));
    let owner = &words[words.len().saturating_sub(2)..];
    Some(match last {
        _ if has_any(owner, &PEOPLE) && (identifies || words.len() == 1) => 6,
        "uid" if words.len() == 1 => 6,
        _ if has_any(&words, &PEOPLE) && identifies && words.contains(&"pseudo".into()) => 6,
        "email" | "username" | "login" => 5,
        "name" if has_any(owner, &PEOPLE) => 5,
        _ if has_any(owner, &["session"]) && identifies => 3,
        _ if has_any(owner, &STAND_INS) && identifies => 4,
        "account" | "client" | "cookie" | "session" | "ip" | "phone" => 2,
        _ if identifies && last != "code" => 1,
        _ => return None,
    })
}

pub fn is_time(name: &str) -> bool {
    let words = words(name);
    has_any(&words, &TIME_WORDS) || (words.len() > 1 && has_any(&words[words.len() - 1..], &["at"]))
}

/// How much a column of times looks like the time of each row, or `None` if it is a birthday.
pub fn time_rank(name: &str) -> Option<u8> {
    let words = words(name);
    match () {
        () if has_any(&words, &["birth", "birthday", "birthdate", "born", "dob"]) => None,
        () if has_any(&words, &OTHER_TIMES) => Some(0),
        () if is_time(name) && (words.len() == 1 || has_any(&words, &["event"])) => Some(3),
        () => Some(1 + u8::from(is_time(name))),
    }
}
