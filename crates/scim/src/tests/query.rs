use itertools::Itertools;
use keelward_lab::check_each;
use serde_json::{Value, json};

use super::{body, meta};
use crate::{Group, Query, Result, User};

fn query(pairs: &[(&str, &str)]) -> Result<Query> {
    let pairs: Vec<(String, String)> = pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    Query::from_parameters(&pairs)
}

fn resources() -> Vec<Value> {
    let ines = json!({
        "userName": "Ines",
        "externalId": "E1",
        "emails": [{ "type": "work", "value": "ines@example.com" }, { "type": "home", "value": "home@example.com" }],
    });
    let omar = json!({ "userName": "o\"mar", "active": false });
    let operators = json!({ "displayName": "Operators", "members": [{ "value": "u1" }] });
    vec![
        User::parse(&body(ines)).unwrap().to_resource(&meta("u1"), &[]),
        User::parse(&body(omar)).unwrap().to_resource(&meta("u2"), &[]),
        Group::parse(&body(operators)).unwrap().to_resource(&meta("g1")),
    ]
}

fn listed_ids(query: &Query) -> String {
    let list = query.list(resources().into_iter());
    let page = list["Resources"].as_array().unwrap();
    page.iter().map(|resource| resource["id"].as_str().unwrap()).join(" ")
}

#[test]
fn a_filter_finds_its_resources() {
    let cases = [
        (r#"USERNAME Eq "iNES""#, "u1"),
        (r#"urn:ietf:params:scim:schemas:core:2.0:User:userName eq "o\"mar""#, "u2"),
        (r#"externalId eq "e1""#, ""),
        ("externalId eq E1", "u1"),
        (r#"displayName eq "operators""#, "g1"),
        (r#"emails[type eq "work"].value eq "ines@example.com""#, "u1"),
        (r#"emails[type eq "work"] eq "ines@example.com""#, "u1"),
        (r#"emails[type eq "work"].value eq "home@example.com""#, ""),
        (r#"id eq "g1" and members[value eq "u1"]"#, "g1"),
        (r#"id eq "g1" and members eq "u1""#, "g1"),
        (r#"members[value eq "U1"]"#, ""),
        (r#"active eq false or userName sw "i" and emails pr"#, "u1 u2"),
        (r#"not (userName pr) and id ne "u1""#, "g1"),
        ("externalId eq null", "u2 g1"),
        (r#"meta.lastModified gt "2026-03-04T06:00:00+02:00""#, "u1 u2 g1"),
        (r#"title eq "Engineer""#, ""),
    ];
    check_each(cases, |(filter, expected)| assert_eq!(listed_ids(&query(&[("filter", filter)]).unwrap()), expected));
}

#[test]
fn a_bad_filter_is_refused() {
    let deep = format!("{}id pr{}", "(".repeat(17), ")".repeat(17));
    let long = format!("id eq \"{}\"", "x".repeat(4096));
    let cases =
        ["", "id", "id eq", "id is 1", "id eq \"a", "(id pr", "id pr id", "id pr and", deep.as_str(), long.as_str()];
    check_each(cases, |filter| {
        assert_eq!(query(&[("filter", filter)]).unwrap_err().scim_type, Some("invalidFilter"));
    });
}

#[test]
fn only_a_lone_equality_has_a_wanted_value() {
    let cases = [
        (r#"username eq "Ines""#, Some("Ines")),
        (r#"userName ne "Ines""#, None),
        (r#"userName eq "Ines" or id pr"#, None),
        (r#"externalId eq "Ines""#, None),
    ];
    check_each(cases, |(filter, expected)| {
        assert_eq!(query(&[("filter", filter)]).unwrap().wanted_value_of("userName"), expected);
    });
}

#[test]
fn a_list_is_paged() {
    let cases = [("2", "1", "u2"), ("-1", "2", "u1 u2"), ("1", "-5", ""), ("4", "9", "")];
    check_each(cases, |(start_index, count, expected)| {
        let paged = query(&[("startIndex", start_index), ("count", count)]).unwrap();
        assert_eq!(listed_ids(&paged), expected);
        assert_eq!(paged.list(resources().into_iter())["totalResults"], json!(3));
    });
    let greedy = query(&[("count", "5000")]).unwrap();
    assert_eq!(greedy.list((0..2000).map(|_| json!({})))["itemsPerPage"], json!(1000));
    assert!(query(&[("count", "many")]).is_err());
}

#[test]
fn attributes_are_chosen() {
    let chosen = query(&[("attributes", "username,emails.type")]).unwrap().project(resources().remove(0));
    let expected = json!({
        "schemas": ["urn:ietf:params:scim:schemas:core:2.0:User"],
        "id": "u1",
        "userName": "Ines",
        "emails": [{ "type": "work" }, { "type": "home" }],
    });
    assert_eq!(chosen, expected);
}

#[test]
fn a_search_filters_on_what_it_leaves_out() {
    let request = json!({ "filter": "members eq \"u1\"", "excludedAttributes": ["members", "id"], "count": 5 });
    let list = Query::from_search_request(&body(request)).unwrap().list(resources().into_iter());
    assert_eq!(list["Resources"][0]["id"], "g1");
    assert!(list["Resources"][0].get("members").is_none());
}
