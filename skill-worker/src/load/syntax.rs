//! Catching a Python file that does not parse before it replaces one that does.

use std::{collections::BTreeSet, path::Path, process::Command};

use skillway_contract::manifest::FileError;

use crate::{
    definition::{Entry, Folder},
    run::Python,
};

/// Prints the first mistake as JSON. It runs none of the code.
const PARSE: &str = "
import ast, json, sys
for name in sys.argv[1:]:
    try:
        ast.parse(open(name, 'rb').read())
    except SyntaxError as error:
        print(json.dumps([name, error.lineno, error.msg]))
        break
";

pub(super) fn check(folder: &Folder) -> Result<(), FileError> {
    let entry = match &folder.code.entry {
        Entry::Command(words) => words.first(),
        Entry::Keywords(file) => Some(file),
        _ => None,
    };
    let files = folder.code.functions().map(|function| &function.file).chain(entry);
    let files: BTreeSet<_> = files.filter(|file| file.ends_with(".py") && folder.files.has(file)).collect();
    let Some(python) = (!files.is_empty()).then(Python::system).and_then(Result::ok) else { return Ok(()) };
    let files = files.into_iter().map(|file| folder.files.root.join(file));
    let printed = Command::new(&python.executable).args(["-I", "-S", "-c", PARSE]).args(files).output();
    match printed
        .ok()
        .and_then(|printed| serde_json::from_slice::<(String, Option<usize>, String)>(&printed.stdout).ok())
    {
        Some((file, line, message)) => Err(FileError::new(Path::new(&file), line, message)),
        None => Ok(()),
    }
}
