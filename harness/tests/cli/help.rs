use predicates::str::contains;

use crate::TestFolder;

#[test]
fn every_command_has_an_example_and_a_completion() {
    let dir = TestFolder::new();
    let printed = |args: &[&str]| {
        String::from_utf8(dir.run(args).success().get_output().stdout.clone()).unwrap()
    };
    let (help, completions) = (printed(&["--help"]), printed(&["completions", "bash"]));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(names.contains(&"replay"), "{help}");
    for name in names.into_iter().filter(|name| *name != "help") {
        dir.run(&[name, "--help"]).stdout(contains("Example"));
        assert!(completions.contains(name), "{name}");
    }
}

#[test]
fn nothing_but_text_is_printed_off_a_terminal() {
    let run =
        TestFolder::new().run(&["check", "plain-turn", "--", crate::BINARY, "driver"]).success();
    let output = run.get_output();
    assert!(!output.stdout.iter().chain(&output.stderr).any(|byte| b"\x1b\r".contains(byte)));
}
