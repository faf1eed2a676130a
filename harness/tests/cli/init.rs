//! `init` and `rules`. The tests of the packages run what `init` writes.

use assert_cmd::prelude::*;
use predicates::{prelude::*, str::contains};

use crate::TestFolder;

const WORKFLOW: &str = ".github/workflows/codex-conform.yml";

fn init(dir: &TestFolder, flags: &[&str]) -> assert_cmd::assert::Assert {
    dir.command(&[&["init"], flags].concat()).env_remove("VIRTUAL_ENV").assert()
}

#[test]
fn it_writes_in_the_language_of_the_project() {
    for (files, flags, driver) in [
        (&[][..], &[][..], "conform/driver.mts"),
        (&["pyproject.toml"], &[], "conform/driver.py"),
        (&["pyproject.toml", "package.json"], &[], "conform/driver.mts"),
        (&["package.json"], &["--lang", "python"], "conform/driver.py"),
    ] {
        let dir = TestFolder::new();
        files.iter().for_each(|file| dir.write(file, ""));
        init(&dir, flags).success().stdout(contains(format!("wrote  {driver}")));
        assert!(dir.read(driver).contains("CONFORM_RESULT"));
        let workflow = dir.read(WORKFLOW);
        let [saved, checked] = ["actions/cache/save", "--codex-version 0.177.3"]
            .map(|text| workflow.find(text).unwrap());
        assert!(saved < checked && workflow.contains("key: codex-0.177.3-"), "{workflow}");
        assert!(
            workflow.contains(&format!(" {driver}\n")) && !workflow.contains('{'),
            "{workflow}"
        );
    }
}

#[test]
fn for_a_page_it_writes_only_the_settings_and_a_workflow() {
    let dir = TestFolder::new();
    dir.write("pyproject.toml", "");
    init(&dir, &["--web"]).success().stdout(contains("npm install --save-dev playwright-core"));
    assert_eq!(dir.path("conform").read_dir().unwrap().count(), 1);
    assert!(dir.read("conform/page-driver.mts").contains("await servePage({"));
    let workflow = dir.read(".github/workflows/codex-conform-web.yml");
    assert!(
        workflow.contains("check --app --markdown")
            && workflow.contains(" conform/page-driver.mts\n")
            && workflow.contains("playwright-core install")
    );
}

#[test]
fn for_a_page_it_names_the_projects_package_manager_and_what_is_missing() {
    let dir = TestFolder::new();
    dir.write("pnpm-lock.yaml", "");
    let add = "pnpm add --save-dev playwright-core";
    init(&dir, &["--web"]).success().stdout(contains(format!("{add} ./vendor/codex-conform-")));
    dir.write("node_modules/codex-conform/package.json", "");
    init(&dir, &["--web"]).success().stdout(contains(format!("{add}\n")));
}

#[cfg(unix)]
#[test]
fn it_tells_of_a_vendored_package_that_git_ignores() {
    let dir = TestFolder::new();
    dir.shell("git init --quiet").assert().success();
    dir.write("vendor/codex-conform-1.0.0.tgz", "");
    init(&dir, &[]).success().stdout(contains("git add").not());
    dir.write(".gitignore", "*.tgz");
    init(&dir, &[]).success().stdout(contains("git add --force vendor/codex-conform-1.0.0.tgz"));
}

#[test]
fn it_overwrites_nothing_and_adds_what_is_missing() {
    let dir = TestFolder::new();
    dir.write("conform/client.mts", "mine");
    dir.write(WORKFLOW, "");
    init(&dir, &[]).success().stdout(contains("kept   conform/client.mts"));
    init(&dir, &["--app"]).success().stdout(contains("check --app -- "));
    assert_eq!([dir.read("conform/client.mts"), dir.read(WORKFLOW)], ["mine", ""]);
    assert!(dir.read(".github/workflows/codex-conform-app.yml").contains("check --app --markdown"));
    init(&dir, &["--app"]).success().stdout(contains("wrote").not());

    let dir = TestFolder::new();
    dir.write("conform", "a file");
    init(&dir, &[]).code(2).stderr(contains("cannot write conform/client.mts"));
}

#[test]
fn a_driver_in_a_second_language_gets_a_workflow_of_its_own() {
    let dir = TestFolder::new();
    for language in ["typescript", "python", "typescript", "python"] {
        init(&dir, &["--lang", language]).success();
    }
    assert_eq!(dir.path(".github/workflows").read_dir().unwrap().count(), 2);
    assert!(dir.read(WORKFLOW).contains(" conform/driver.mts\n"));
    assert!(
        dir.read(".github/workflows/codex-conform-python.yml").contains(" conform/driver.py\n")
    );
}

#[test]
fn in_a_monorepo_the_workflow_is_for_that_package_and_its_installer() {
    let dir = TestFolder::new();
    for file in [".git/HEAD", "pnpm-lock.yaml", "packages/a/package.json"] {
        dir.write(file, "");
    }
    let run = dir.command(&["init"]).current_dir(dir.path("packages/a")).assert();
    run.success().stdout(contains("GitHub reads workflows only in"));
    let workflow = dir.read(&format!("packages/a/{WORKFLOW}"));
    for line in [r#"directory: "./packages/a""#, "pnpm install", r#""packages/a/conform-failures""#]
    {
        assert!(workflow.contains(line), "{workflow}");
    }
}

#[test]
fn rules_names_the_scenarios_that_show_a_rule() {
    let dir = TestFolder::new();
    dir.run(&["rules", "apr-6"])
        .success()
        .stdout(contains("APR-6: ").and(contains("\n  reconnect-interrupted-approval ")))
        .stdout(contains("plain-turn").not());
    dir.run(&["rules"]).success().stdout(contains("TURN-1: ").and(contains("\nREQ-5: ")));
    dir.run(&["rules", "APR-66"]).code(2).stderr(contains("there is no rule APR-66"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_leaves_no_part_of_a_file() {
    for blocks in [0, 1] {
        let dir = TestFolder::new();
        let line = format!("trap '' XFSZ; ulimit -f {blocks}; codex-conform init --lang python");
        dir.shell(&line).assert().code(2).stderr(contains("cannot write conform/client.py"));
        assert_eq!(dir.path("conform").read_dir().unwrap().count(), 0);
    }
}
