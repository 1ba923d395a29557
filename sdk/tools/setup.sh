# Sourced by the SDK scripts. Each `need_*` installs pinned tools unless they are there already.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
tools=$root/.tools/sdk
target=${CARGO_TARGET_DIR:-$root/target}
mkdir -p "$tools"
export PATH=$tools/python/bin:$tools/bin:$root/sdk/typescript/node_modules/.bin:$PATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONPATH=$root/sdk/python/src

# once PINS RESULT COMMAND...: runs COMMAND unless the folder RESULT was made from this version of the file PINS.
once() {
    local pins=$1 result=$2
    shift 2
    cmp -s "$pins" "$result/.pins" && return
    "$@"
    cp "$pins" "$result/.pins"
}

make_venv() {
    rm -rf "$2"
    python3 -m venv "$2"
    "$2/bin/pip" install --quiet --no-compile --requirement "$1"
}

need_venv() { once "$1" "$2" make_venv "$1" "$2"; }

need_python() { need_venv "$root/sdk/tools/requirements.txt" "$tools/python"; }

need_node() {
    local package=$root/sdk/typescript
    once "$package/package-lock.json" "$package/node_modules" \
        npm ci --prefix "$package" --ignore-scripts --no-audit --no-fund --loglevel error
}

need_generators() {
    need_venv "$root/sdk/tools/generator-requirements.txt" "$tools/protoc"
    need_python
    need_node
    once "$root/sdk/tools/go-generators.txt" "$tools/bin" \
        env GOBIN="$tools/bin" xargs -a "$root/sdk/tools/go-generators.txt" -n 1 go install
}

# Builds each language's test programs (see sdk/tests/programs.py).
build_programs() {
    mvn --quiet --batch-mode --file "$root/examples/java-worker" -Dmaven.repo.local="$tools/maven" package &
    local maven=$!
    need_python
    need_node
    npm run --prefix "$root/sdk/typescript" --silent build:test
    go build -C "$root/sdk/go" -buildvcs=false -o "$tools/go/" ./internal/cmd/...
    wait $maven
}
