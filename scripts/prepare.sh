# Sourced by the other scripts, with $root set. `prepare run` or `prepare dev` brings .venv up to date with
# that file of requirements/, and sets $bin to its programs. All that it prints goes to standard error.

prepare() {
    venv="$root/.venv"
    wanted=$(cat "$root/pyproject.toml" "$root/requirements/$1.txt" | cksum)" $root"
    if [ "$(cat "$venv/prepared-$1" 2> /dev/null)" != "$wanted" ]; then
        echo "Setting up $venv. This is done once." >&2
        install_into_venv "$1" >&2
        echo "$wanted" > "$venv/prepared-$1"
    fi
    locate_programs
}

locate_programs() {
    bin="$venv/bin"
    [ ! -d "$venv/Scripts" ] || bin="$venv/Scripts"
}

install_into_venv() {
    export HESTIA_EDITABLE=1
    locate_programs
    if ! "$bin/python" -m pip --version > /dev/null 2>&1; then
        python=$(find_python)
        "$python" -m venv --clear "$venv" || {
            echo "Python could not make a virtual environment. On Debian and Ubuntu: apt install python3-venv"
            exit 1
        }
        locate_programs
    fi
    "$bin/python" -m pip install --quiet --disable-pip-version-check -r "$root/requirements/$1.txt" -e "$root"
    "$bin/python" -m compileall -q "$root/src"
    unset HESTIA_EDITABLE
}

find_python() {
    for name in python3 python python3.14 python3.13 python3.12 python3.11; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2> /dev/null; then
            echo "$name"
            return
        fi
    done
    echo "Hestia needs Python 3.11 or newer, and none is on the PATH." >&2
    exit 1
}
