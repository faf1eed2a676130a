"""Helpers around the `codex-conform` command. Those for pytest are in `testing`."""

from ._app import App, Child, Message, Outcome, Step, Tool, View, serve_app
from ._binary import ConformError, binary_path
from ._cases import Grade, list_cases, run_case
from ._codex import Action, Codex, Model, live_codex, replayed_codex

__all__ = [
    "Action",
    "App",
    "Child",
    "Codex",
    "ConformError",
    "Grade",
    "Message",
    "Model",
    "Outcome",
    "Step",
    "Tool",
    "View",
    "binary_path",
    "list_cases",
    "live_codex",
    "replayed_codex",
    "run_case",
    "serve_app",
]
