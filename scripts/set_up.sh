# Sourced by scripts/run and scripts/test, with $root set. `set_up PURPOSE` runs set_up.py, unless
# it has already succeeded for these very files in this very place.

set_up() {
    stamp="$root/.venv/set-up-$1"
    wanted="$root $(cd "$root" && cat pyproject.toml requirements/*.txt scripts/set_up.py | cksum)"
    # The tests cannot do without their programs, so those are looked for every time.
    if [ "$1" = run ] && [ -x "$root/.venv/bin/python" ] && [ -f "$stamp" ] &&
        read -r found <"$stamp" && [ "$found" = "$wanted" ]; then
        return
    fi
    for python in python3 python3.14 python3.13 python3.12 python3.11; do
        if "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            # Standard input and output belong to Byway.
            "$python" -I "$root/scripts/set_up.py" "$1" "$wanted" </dev/null >&2
            return
        fi
    done
    echo "Byway needs Python 3.11 or newer, and there is none on the PATH." >&2
    exit 1
}
