use predicates::str::contains;

use crate::{
    BINARY, Desk,
    check::{NAIVE, TURN},
};

#[test]
fn it_finds_nothing_in_the_reference_client() {
    Desk::new()
        .run(&["fuzz", "--seed", "1", "--runs", "24", "--", BINARY, "driver"])
        .success()
        .stdout(contains("no new fault in 24 runs of seed 1; cases left out: 0"));
}

#[test]
fn a_fault_shrinks_to_one_mutation_in_a_file_that_check_runs() {
    let desk = Desk::new();
    let closed_enum = r#"grep '"method":"item/' "$heard" | grep -v '/delta' |
        grep -qvE '"type":"(user|agent)Message"' && exit 1"#;
    desk.write("driver.sh", format!("{TURN}{closed_enum}{NAIVE}"));
    let found = |out: &str| {
        desk.run(&["fuzz", "plain-turn", "--seed", "1", "--out", out, "--", "sh", "driver.sh"])
            .code(1)
            .stdout(contains("mutations left: 1;"));
        let files = desk.path(out).read_dir().unwrap().map(|file| file.unwrap().path());
        std::fs::read(files.max().unwrap()).unwrap()
    };
    assert_eq!(found("first"), found("second"));

    desk.run(&["check", "first", "--", "sh", "driver.sh"]).code(1).stdout(contains("1 crash"));
    desk.run(&["check", "first", "--", BINARY, "driver"]).success().stdout(contains("1 pass"));
}
