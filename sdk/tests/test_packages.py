"""Each SDK as a package, installed outside the checkout, running the examples in its README."""

import json
import re
import shutil
import sys
import tarfile

import pytest

from meshes import Dev
from programs import ROOT, RUST_EXAMPLES, Process, run

CLIENT_PRINTS = ["Hello, Ada!", "/name", "greet"]


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PROTOC", "/nonexistent")


def examples(sdk, language):
    return re.findall(rf"^```{language}\b.*?\n(.*?)^```", (ROOT / "sdk" / sdk / "README.md").read_text(), re.M | re.S)


def write_examples(sdk, language, folder, names):
    for name, source in zip(names, examples(sdk, language), strict=True):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(source)


def check_greeting(folder, worker, client, prints=CLIENT_PRINTS):
    with Dev(folder / "data") as mesh, Process(*worker, settings=mesh.worker) as serving:
        mesh.wait_for("greet")
        assert mesh.command("list")[0]["description"] == "Greets a person by name."
        called = run(*client, settings=mesh.agent)
        assert (called.stdout.splitlines(), called.stderr) == (prints, "")
        assert serving.stop() == 0


def test_the_wheel(tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT / "sdk/python")
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    python = tmp_path / "venv/bin/python"
    pins = f"--constraint={ROOT}/sdk/tools/requirements.txt"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", pins, *tmp_path.glob("*.whl"))
    write_examples("python", "python", tmp_path, ["greet.py", "client.py", "check.py"])
    run(python, "check.py")
    check_greeting(tmp_path, [python, "greet.py"], [python, "client.py"])


def test_the_npm_tarball(tmp_path):
    # A copy, because packing rebuilds the files that other tests are running.
    shutil.copytree(ROOT / "sdk/typescript", "source", ignore=shutil.ignore_patterns("node_modules", "dist"))
    (tmp_path / "source/node_modules").symlink_to(ROOT / "sdk/typescript/node_modules")
    run("npm", "pack", "--pack-destination", tmp_path, cwd="source")
    shutil.rmtree("source")
    (tmp_path / "package.json").write_text(json.dumps({"type": "module"}))
    pins = json.loads((ROOT / "sdk/typescript/package.json").read_text())["devDependencies"]
    beside = [f"{name}@{pins[name]}" for name in ("zod", "@types/node")]
    run("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", *tmp_path.glob("*.tgz"), *beside)
    names = ["greet.ts", "client.ts", "check.ts"]
    write_examples("typescript", "ts", tmp_path, names)
    run(ROOT / "sdk/typescript/node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--types", "node", *names)
    run("node", "check.js")
    (tmp_path / "greet.ts").rename("greet.mjs")
    check_greeting(tmp_path, ["node", "greet.mjs"], ["node", "client.js"])


def test_the_go_module(tmp_path):
    shutil.copytree(ROOT / "sdk/go", tmp_path / "module")
    write_examples("go", "go", tmp_path, ["greet/main.go", "client/main.go", "greet/main_test.go"])
    run("go", "mod", "init", "example")
    run("go", "mod", "edit", "-replace", "skillway.example/sdk=./module")
    run("go", "mod", "tidy")
    run("go", "test", "./greet")
    run("go", "build", "-buildvcs=false", "-o", "bin/", "./...")
    check_greeting(tmp_path, ["bin/greet"], ["bin/client"])


def test_the_rust_readme_shows_the_examples_that_run(tmp_path):
    names = ["greet", "call_greet"]
    assert examples("rust", "rust")[:2] == [(ROOT / f"sdk/rust/examples/{name}.rs").read_text() for name in names]
    check_greeting(tmp_path, *([RUST_EXAMPLES / name] for name in names), CLIENT_PRINTS[:1])


@pytest.mark.crate
def test_the_crate(tmp_path):
    crates = ["skillway-sdk", "skillway-contract", "skillway-proto", "skillway-transport", "tonic-prost-build"]
    packages = [f"--package={crate}" for crate in crates]
    run(
        "cargo",
        "package",
        "--allow-dirty",
        "--no-verify",
        "--exclude-lockfile",
        "--target-dir",
        tmp_path,
        *packages,
        cwd=ROOT,
    )
    patches = ""
    for crate in crates:
        (file,) = (tmp_path / "package").glob(f"{crate}-*.crate")
        with tarfile.open(file) as archive:
            archive.extractall("crates", filter="data")
        patches += f'{crate} = {{ path = "../crates/{file.stem}" }}\n'
    run("cargo", "new", "--vcs=none", "user")
    with (tmp_path / "user/Cargo.toml").open("a") as manifest:
        manifest.write(f'skillway-sdk = "*"\n\n[profile.dev]\ndebug = false\n\n[patch.crates-io]\n{patches}')
    run("cargo", "add", "schemars", "serde", "serde_json", "tokio", "--features=serde/derive,tokio/full", cwd="user")
    write_examples("rust", "rust", tmp_path / "user/src", ["bin/greet.rs", "bin/client.rs", "main.rs"])
    run("cargo", "build", "--target-dir=../built", cwd="user")
    run("built/debug/user")
    check_greeting(tmp_path, ["built/debug/greet"], ["built/debug/client"], CLIENT_PRINTS[:1])
