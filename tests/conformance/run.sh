#!/bin/sh
# Runs client scenarios of the MCP conformance suite against Byway: those named, or else all that
# apply to it. Needs the development environment in .venv, and Node.js 22 or later on PATH.
set -u
cd "$(dirname "$0")/../.." || exit 2
suite=${CONFORMANCE:-npx --yes @modelcontextprotocol/conformance@0.1.16}

# Byway does not offer elicitation, or the extensions that sign in without a person.
[ $# -gt 0 ] || set -- $($suite list --client | awk '/^ *- / && !/elicitation|extension/ { print $2 }')
[ $# -gt 0 ] || exit 2

status=0
for scenario; do
    if said=$($suite client --scenario "$scenario" --timeout 120000 \
        --command ".venv/bin/python -m tests.conformance.driver" 2>&1); then
        echo "passed  $scenario"
    else
        printf '%s\nFAILED  %s\n' "$said" "$scenario"
        status=1
    fi
done
exit $status
