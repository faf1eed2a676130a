//! Checks that keep the parts of the project in step: code, schemas, corpora and docs.

mod corpus;
mod credentials;
mod fuzzing;
mod generator;
mod invariants;
mod layers;
mod rules;
mod surface;

fn project_file(path: &str) -> String {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
