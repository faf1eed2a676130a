//! Keeps codex out of the user's files, by moving each path in a client's request into the scratch folder.
//!
//! Each release adds members that take a path, so this goes by how a member is named. A setting such as
//! `model_instructions_file` stays, as it does on the command line: the client has asked for that very file.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::frame::Frame;
use crate::protocol::payload::{each_string, walk};

/// How the names end of members that hold a folder to work in, and of those that hold any other path.
const FOLDER_ENDINGS: [&str; 2] = ["cwd", "root"];
const PATH_ENDINGS: [&str; 4] = ["path", "dir", "directory", "home"];

pub struct Paths {
    scratch: PathBuf,
    workspace: String,
    /// The folder that the client believes codex works in.
    clients_folder: Option<String>,
}

impl Paths {
    pub fn new(scratch: &Path, workspace: &Path) -> Self {
        let workspace = workspace.to_string_lossy().into();
        Self { scratch: scratch.into(), workspace, clients_folder: None }
    }

    /// Returns a file or folder of the user's that codex will now not find, if there is one.
    pub fn confine(&mut self, params: &mut Value) -> Option<String> {
        if let Some(folder) = params["cwd"].as_str()
            && self.leads_outside(Path::new(folder))
            && self.clients_folder.is_none()
        {
            self.clients_folder = Some(folder.into());
        }
        let mut hidden = None;
        walk(params, &mut |value| {
            for (key, member) in value.as_object_mut().into_iter().flatten() {
                if member.is_string() || member[0].is_string() {
                    each_string(member, &mut |path| {
                        hidden = self.confine_member(key, path).or(hidden.take())
                    });
                }
            }
        });
        hidden
    }

    /// Gives the client its own folder back, since it may look for its threads by that.
    pub fn restore(&self, frame: &mut Frame) {
        if let Some(folder) = &self.clients_folder
            && frame.has_text(&self.workspace)
        {
            frame.change(|record| {
                record.rewrite(|token| {
                    let is_moved = token.key() == "cwd" && token.text == self.workspace;
                    if is_moved { Some(folder.clone()) } else { None }
                })
            });
        }
    }

    fn confine_member(&self, key: &str, path: &mut String) -> Option<String> {
        let key = key.to_lowercase();
        let ends_with = |ending: &&str| key.trim_end_matches('s').ends_with(ending);
        let own = PathBuf::from(&*path);
        if !self.leads_outside(&own) {
            return None;
        }
        if FOLDER_ENDINGS.iter().any(ends_with) {
            path.clone_from(&self.workspace);
        } else if PATH_ENDINGS.iter().any(ends_with) {
            let names = own.components().filter(|one| matches!(one, Component::Normal(_)));
            let moved = self.scratch.join("outside").join(PathBuf::from_iter(names));
            // So that a file can be written wherever it could have been.
            if let Some(folder) = moved.parent().filter(|_| own.parent().is_some_and(Path::is_dir))
            {
                let _ = std::fs::create_dir_all(folder);
            }
            let old = std::mem::replace(path, moved.to_string_lossy().into());
            return if own.exists() { Some(old) } else { None };
        }
        None
    }

    /// A relative path starts in the workspace.
    fn leads_outside(&self, path: &Path) -> bool {
        path.components().any(|part| part == Component::ParentDir)
            || path.starts_with("~")
            || (path.has_root() && !path.starts_with(&self.scratch))
    }
}
