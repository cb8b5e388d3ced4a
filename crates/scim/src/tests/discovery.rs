use keelward_lab::check_each;

use super::BASE_URL;
use crate::discovery;

#[test]
fn every_listed_document_is_found_by_its_id() {
    check_each(["ResourceTypes", "Schemas"], |endpoint| {
        let list = discovery(BASE_URL, &[endpoint]).unwrap().unwrap();
        let documents = list["Resources"].as_array().unwrap();
        assert_eq!(documents.len(), 2);
        for document in documents {
            let id = document["id"].as_str().unwrap();
            assert_eq!(&discovery(BASE_URL, &[endpoint, id]).unwrap().unwrap(), document);
        }
        assert_eq!(discovery(BASE_URL, &[endpoint, "Device"]).unwrap().unwrap_err().status, 404);
    });
}

#[test]
fn other_paths_are_left_to_the_server() {
    assert!(discovery(BASE_URL, &["ServiceProviderConfig"]).is_some());
    assert!(discovery(BASE_URL, &["Users"]).is_none());
    assert!(discovery(BASE_URL, &[]).is_none());
}
